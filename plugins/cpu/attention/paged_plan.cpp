#include "attention/paged_plan.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kPagedBlockRows = 8 * kMaxStretchRows;  // They share each fetch of a stretch.
constexpr size_t kPagedTasksPerThread = 4;
constexpr size_t kFetchCostInRows = 4;
constexpr size_t kPagedProductsToShare = size_t{1} << 17;
constexpr size_t kAppendedElementsToShare = size_t{1} << 14;
// A block whose partial results would not fit is left whole.
constexpr size_t kMaxPartialElements = size_t{1} << 21;

Interval StretchesOf(Interval keys) {
  return {keys.begin / kStretchKeys, DivideUp(keys.end, kStretchKeys)};
}

size_t MostPartialElements(const AttentionSizes& sizes) {
  const size_t each = sizes.queries * sizes.heads * PartialSize(sizes.value_size);
  const size_t stretches = DivideUp(sizes.keys, kStretchKeys);
  return std::min(std::min(each, kMaxPartialElements) * std::min(stretches, kMaxPartialElements),
                  kMaxPartialElements);
}

}  // namespace

size_t PagedPlan::Piece::work() const { return (rows.size() + kFetchCostInRows) * keys.size(); }

PagedPlan::PagedPlan(const Device& device, const AttentionSizes& sizes, const AttentionRule& rule,
                     const PageLayout& layout, WorkspaceLayout& workspace)
    : routines_(&AttentionRoutinesFor(device.instruction_set())),
      sizes_(sizes),
      rule_(rule),
      layout_(layout),
      pieces_offset_(
          workspace.AddArrayOf<Piece>(sizes.queries * DivideUp(sizes.group(), kPagedBlockRows) +
                                      device.thread_count * kPagedTasksPerThread)),
      scratch_count_(RoundUp((kPagedBlockRows + kMaxStretchRows) * partial_size(),
                             kCacheLineBytes / sizeof(float))),
      scratch_offset_(workspace.Add(device.thread_count * scratch_count_)),
      partials_count_(device.thread_count > 1 ? MostPartialElements(sizes) : 0),
      partials_offset_(workspace.Add(partials_count_)) {}

template <typename Visit>
void PagedPlan::ForEachBlock(const PagedStep& step, const Visit& visit) const {
  const size_t group = sizes_.group();
  for (const TokenRun& run : step.runs()) {
    for (size_t first = 0; first < run.tokens * group; first += kPagedBlockRows) {
      const Interval rows{first, std::min(first + kPagedBlockRows, run.tokens * group)};
      const Interval keys{step.Reach(run.first_position + rows.begin / group).begin,
                          step.Reach(run.first_position + (rows.end - 1) / group).end};
      visit(Piece{&run, rows, keys, StretchesOf(keys), kWhole});
    }
  }
}

void PagedPlan::Run(Device& device, const PagedOperands& operands, float* workspace) const {
  const size_t heads = sizes_.kv_heads;
  const size_t width = sizes_.key_size + sizes_.value_size;
  // All tokens are stored first, so that one may read a page that another sequence's just filled.
  device.ParallelForIf(sizes_.queries * heads * width >= kAppendedElementsToShare, heads,
                       [&](size_t head, size_t /*thread*/) { Append(operands, head); });
  ClearPadding(operands);

  size_t work = 0;
  ForEachBlock(operands.step, [&](const Piece& block) { work += heads * block.work(); });
  const bool parallel = device.thread_count > 1 && work >= kPagedProductsToShare / width;
  const std::span<const Piece> pieces = Divide(
      operands.step, parallel ? DivideUp(work, device.thread_count * kPagedTasksPerThread) : work,
      reinterpret_cast<Piece*>(workspace + pieces_offset_));

  // A thread is dealt neighbouring tasks, which then find a prompt's keys in its cache.
  const size_t tasks = heads * pieces.size();
  const auto task_at = [&](size_t i) {
    return i < tasks ? Task{&pieces[i % pieces.size()], i / pieces.size()} : Task{};
  };
  device.ParallelForIf(parallel, tasks, [&](size_t i, size_t thread) {
    Attend(operands, task_at(i), task_at(i + 1), workspace, thread);
  });
  if (std::ranges::all_of(pieces, [](const Piece& piece) { return piece.partials == kWhole; })) {
    return;
  }
  device.ParallelFor(tasks,
                     [&](size_t i, size_t /*thread*/) { Join(operands, task_at(i), workspace); });
}

void PagedPlan::Append(const PagedOperands& operands, size_t head) const {
  for (const TokenRun& run : operands.step.runs()) {
    for (size_t i = 0; i < run.tokens; ++i) {
      const size_t position = run.first_position + i;
      const size_t key = position % kTileKeys;
      std::byte* tile = operands.step.TileAt(run.sequence, head, position);
      routines_->write_column(layout_.storage, operands.k.Row(0, head, run.first_token + i),
                              sizes_.key_size, tile, key);
      routines_->write_row(layout_.storage, operands.v.Row(0, head, run.first_token + i),
                           sizes_.value_size,
                           tile + kTileKeys * layout_.key_bytes + key * layout_.value_bytes);
    }
  }
}

void PagedPlan::ClearPadding(const PagedOperands& operands) const {
  size_t token = 0;
  for (const TokenRun& run : operands.step.runs()) {
    std::fill(operands.output.Row(0, 0, token), operands.output.Row(0, 0, run.first_token), 0.0f);
    token = run.first_token + run.tokens;
  }
  std::fill(operands.output.Row(0, 0, token), operands.output.Row(0, 0, sizes_.queries), 0.0f);
}

// A block with more work than a task should have, such as a lone token of a long sequence, is
// divided by its stretches.
std::span<const PagedPlan::Piece> PagedPlan::Divide(const PagedStep& step, size_t task_work,
                                                    Piece* room) const {
  size_t count = 0;
  size_t used = 0;
  ForEachBlock(step, [&](Piece block) {
    const Interval all = block.stretches;
    const size_t parts = std::min(all.size(), DivideUp(block.work(), task_work));
    const size_t needed = sizes_.kv_heads * all.size() * block.rows.size() * partial_size();
    if (parts == 1 || needed > partials_count_ - used) {
      room[count++] = block;
      return;
    }
    block.partials = used;
    used += needed;
    for (size_t i = 0; i < parts; ++i) {
      const Interval part = PartOf(all.size(), 1, i, parts);
      block.stretches = {all.begin + part.begin, all.begin + part.end};
      room[count++] = block;
    }
  });
  return {room, count};
}

std::span<QueryRow> PagedPlan::FindRows(const PagedOperands& operands, Task task,
                                        QueryRow* room) const {
  const TokenRun* run = task.piece->run;
  const Interval rows = task.piece->rows;
  const size_t group = sizes_.group();
  for (size_t row = rows.begin; row < rows.end; ++row) {
    const size_t head = task.head * group + row % group;
    const size_t token = run->first_token + row / group;
    room[row - rows.begin] = {.query = operands.q.Row(0, head, token),
                              .output = operands.output.Row(0, head, token),
                              .head = head,
                              .seen = operands.step.Reach(run->first_position + row / group)};
  }
  return {room, rows.size()};
}

// Leaves null those of which the task's rows see no key.
PagedPlan::Tiles PagedPlan::FindTiles(const PagedStep& step, Task task, size_t stretch) const {
  Tiles tiles{};
  if (task.piece == nullptr) return tiles;
  const Interval seen = Clamped(task.piece->keys, KeysOfStretch(stretch));
  for (size_t tile = seen.begin / kTileKeys; tile * kTileKeys < seen.end; ++tile) {
    const std::byte* keys = step.TileAt(task.piece->run->sequence, task.head, tile * kTileKeys);
    tiles[tile % kStretchTiles] = {keys, keys + kTileKeys * layout_.key_bytes};
  }
  return tiles;
}

float* PagedPlan::PartialsOf(Task task, size_t stretch, float* workspace) const {
  const Interval all = StretchesOf(task.piece->keys);
  return workspace + partials_offset_ + task.piece->partials +
         (task.head * all.size() + stretch - all.begin) * task.piece->rows.size() * partial_size();
}

void PagedPlan::Attend(const PagedOperands& operands, Task task, Task next, float* workspace,
                       size_t thread) const {
  const Piece& piece = *task.piece;
  const bool is_whole = piece.partials == kWhole;
  std::array<QueryRow, kPagedBlockRows> room;
  const std::span<QueryRow> rows = FindRows(operands, task, room.data());
  float* const totals = workspace + scratch_offset_ + thread * scratch_count_;
  float* const fresh = totals + kPagedBlockRows * partial_size();
  if (is_whole) ClearTotals(rows.size(), sizes_.value_size, totals);

  const ScoreRule score_rule{ScoreScale(rule_.scale, sizes_.key_size), rule_.softcap};
  const size_t next_start = next.piece != nullptr ? next.piece->stretches.begin : 0;
  Tiles later = FindTiles(operands.step, task, piece.stretches.begin);
  for (size_t index = piece.stretches.begin; index < piece.stretches.end; ++index) {
    Tiles tiles = later;
    // After this task, the same thread most likely takes the next one.
    later = index + 1 < piece.stretches.end ? FindTiles(operands.step, task, index + 1)
                                            : FindTiles(operands.step, next, next_start);
    for (size_t i = 0; i < tiles.size(); ++i) tiles[i].later_keys = later[i].keys;
    Stretch stretch{.storage = layout_.storage,
                    .keys_are_columns = true,
                    .key_size = sizes_.key_size,
                    .value_size = sizes_.value_size,
                    .key_stride = layout_.key_bytes,
                    .value_stride = layout_.value_bytes,
                    .keys = KeysOfStretch(index),
                    .tiles = tiles.data()};
    for (size_t first = 0; first < rows.size(); first += kMaxStretchRows) {
      const auto some = rows.subspan(first, std::min(kMaxStretchRows, rows.size() - first));
      const size_t offset = first * partial_size();
      routines_->attend(some, stretch, score_rule,
                        is_whole ? fresh : PartialsOf(task, index, workspace) + offset);
      if (is_whole) routines_->fold(fresh, some.size(), sizes_.value_size, totals + offset);
      stretch.is_cached = true;
    }
  }
  if (is_whole) Finish(operands, rows, totals);
}

// The first piece of a divided block does this for all of them.
void PagedPlan::Join(const PagedOperands& operands, Task task, float* workspace) const {
  const Interval all = StretchesOf(task.piece->keys);
  if (task.piece->partials == kWhole || task.piece->stretches.begin != all.begin) return;
  std::array<QueryRow, kPagedBlockRows> room;
  const std::span<QueryRow> rows = FindRows(operands, task, room.data());
  float* totals = PartialsOf(task, all.begin, workspace);
  for (size_t index = all.begin + 1; index < all.end; ++index) {
    routines_->fold(PartialsOf(task, index, workspace), rows.size(), sizes_.value_size, totals);
  }
  Finish(operands, rows, totals);
}

void PagedPlan::Finish(const PagedOperands& operands, std::span<QueryRow> rows,
                       const float* totals) const {
  FinishRows(*routines_, rule_, operands.sinks, rows, TakeTotals(totals, sizes_.value_size, rows),
             sizes_.value_size);
}

}  // namespace gs::cpu
