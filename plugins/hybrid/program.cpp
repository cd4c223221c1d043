// Lends executors to runs.
#include "program.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/cpp/host.hpp"

namespace gs::hybrid {

Program::Program(const gs_lowering& lowering, gs_model* model, const gs_compile_request& request)
    : lowering_(lowering), program_(nullptr, lowering.destroy_program) {
  gs_program* program = nullptr;
  Check(lowering_.compile(model, &request, &program));
  program_.reset(program);
  GiveBack(Load());
}

void Program::Run(size_t entry, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
                  const gs_run_memory* memory) {
  Executor& executor = Take();
  gs_executor* handle = executor.handle.get();
  gs_status* status =
      memory == nullptr
          ? lowering_.run(handle, entry, inputs.data(), inputs.size(), outputs)
          : lowering_.run_in(handle, entry, inputs.data(), inputs.size(), outputs, memory);
  GiveBack(executor);
  Check(status);
}

std::string Program::Describe() const {
  std::string json;
  Check(lowering_.describe(program_.get(), SinkInto(json)));
  return json;
}

gs_cache_outcome Program::CacheOutcome() const { return lowering_.cache_outcome(program_.get()); }

void Program::Trim() {
  const std::lock_guard lock(mutex_);
  for (Executor* executor = idle_; executor != nullptr; executor = executor->next_idle) {
    lowering_.trim(executor->handle.get());
  }
}

size_t Program::AddUp(gs_executor_statistics& totals) {
  const std::lock_guard lock(mutex_);
  for (Executor* executor = idle_; executor != nullptr; executor = executor->next_idle) {
    lowering_.statistics(executor->handle.get(), &executor->last_seen);
  }
  for (const auto& executor : executors_) {
    const gs_executor_statistics& seen = executor->last_seen;
    totals.runs += seen.runs;
    totals.shape_inferences += seen.shape_inferences;
    totals.pool_allocations += seen.pool_allocations;
    totals.system_allocations += seen.system_allocations;
    totals.live_bytes += seen.live_bytes;
    totals.peak_bytes += seen.peak_bytes;
    totals.cached_bytes += seen.cached_bytes;
    totals.weight_bytes = std::max(totals.weight_bytes, seen.weight_bytes);
    totals.fixed_device_bytes = seen.fixed_device_bytes;
    totals.fixed_accelerator_bytes = seen.fixed_accelerator_bytes;
    for (size_t usage = 0; usage < GS_USAGE_COUNT; ++usage) {
      totals.live_bytes_by_usage[usage] += seen.live_bytes_by_usage[usage];
      totals.peak_bytes_by_usage[usage] += seen.peak_bytes_by_usage[usage];
    }
  }
  return executors_.size();
}

Program::Executor& Program::Load() {
  auto executor = std::make_unique<Executor>(Owned<gs_executor>(nullptr, lowering_.unload));
  gs_executor* handle = nullptr;
  Check(lowering_.load(program_.get(), &handle));
  executor->handle.reset(handle);
  lowering_.statistics(handle, &executor->last_seen);

  const std::lock_guard lock(mutex_);
  return *executors_.emplace_back(std::move(executor));
}

Program::Executor& Program::Take() {
  if (const std::lock_guard lock(mutex_); idle_ != nullptr) {
    return *std::exchange(idle_, idle_->next_idle);
  }
  return Load();
}

void Program::GiveBack(Executor& executor) {
  const std::lock_guard lock(mutex_);
  executor.next_idle = std::exchange(idle_, &executor);
}

}  // namespace gs::hybrid
