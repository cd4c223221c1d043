#include "moe/schedule.hpp"

namespace gs::cpu {
namespace {

// Enough rows to pay for fetching the weights, and few enough to stay in cache.
constexpr size_t kTilesPerBatch = 24;

}  // namespace

ExpertSchedule::ExpertSchedule(const Device& device, const MoeLayer& layer, size_t task_count,
                               size_t most_each, WorkspaceLayout& layout)
    : form_(layer.form()),
      batch_rows_(std::clamp<size_t>(
          most_each, 1, kTilesPerBatch * GemmRoutinesFor(device.instruction_set()).tile_rows)),
      threads_(IsWorthSharing({task_count, form_.hidden, form_.fc1_columns() + form_.inner})
                   ? device.thread_count
                   : 1),
      counts_(layout, layer.expert_count()),
      starts_(layout, layer.expert_count()),
      tasks_(layout, task_count),
      batches_(layout, layer.expert_count() + task_count / batch_rows_),
      scratch_(layout, threads_ * form_.ScratchCount(batch_rows_)) {}

std::span<const ExpertSchedule::Batch> ExpertSchedule::CutIntoBatches(float* workspace) const {
  const std::span room = batches_.In(workspace);
  Batch rest = tasks_.In(workspace);
  size_t filled = 0;
  for (const size_t count : counts_.In(workspace)) {
    const size_t parts = DivideUp(count, batch_rows_);
    for (size_t part = 0; part < parts; ++part) {
      const Interval rows = PartOf(count, 1, part, parts);
      room[filled++] = rest.subspan(rows.begin, rows.size());
    }
    rest = rest.subspan(count);
  }
  return room.first(filled);
}

}  // namespace gs::cpu
