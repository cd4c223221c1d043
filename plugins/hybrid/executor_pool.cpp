// Lends executors to runs.
#include "executor_pool.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/cpp/host.hpp"
#include "gearshift/cpp/process.hpp"
#include "janitor.hpp"

namespace gs::hybrid {
namespace {

constexpr size_t kSweepsUntilIdle = 5;
constexpr uint64_t kLeastIdleBytes = uint64_t{8} << 20;  // Less is not worth allocating again.

void AddCounts(const gs_executor_statistics& seen, gs_executor_statistics& totals) {
  totals.runs += seen.runs;
  totals.shape_inferences += seen.shape_inferences;
  totals.pool_allocations += seen.pool_allocations;
  totals.system_allocations += seen.system_allocations;
}

}  // namespace

Owned<gs_program> Compile(const gs_lowering& lowering, gs_model* model,
                          const gs_compile_request& request) {
  gs_program* program = nullptr;
  Check(lowering.compile(model, &request, &program));
  return {program, lowering.destroy_program};
}

Owned<gs_program> CompileAddedGear(const gs_lowering& lowering, gs_model* model,
                                   std::span<const gs_shape> shapes) {
  return Compile(lowering, model,
                 {sizeof(gs_compile_request), lowering.signature(model)->name, shapes.data(), 1,
                  GS_COMPILE_UNCACHED});
}

size_t ProgramBytes(const gs_lowering& lowering, const gs_program* program) {
  const bool tells =
      GS_HAS(gs_lowering, &lowering, program_bytes) && lowering.program_bytes != nullptr;
  return tells ? lowering.program_bytes(program) : 0;
}

ExecutorPool::ExecutorPool(const gs_lowering& lowering, Owned<gs_program> program)
    : lowering_(lowering), program_(std::move(program)) {
  GiveBack(Load());
  StayWatched();
}

ExecutorPool::~ExecutorPool() { Janitor::OfThisProcess().Forget(*this); }

void ExecutorPool::Run(size_t entry, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
                       const gs_run_memory* memory) {
  StayWatched();
  Slot& executor = Take();
  gs_executor* handle = executor.handle.get();
  gs_status* status =
      memory == nullptr
          ? lowering_.run(handle, entry, inputs.data(), inputs.size(), outputs)
          : lowering_.run_in(handle, entry, inputs.data(), inputs.size(), outputs, memory);
  GiveBack(executor);
  Check(status);
}

std::string ExecutorPool::Describe() const {
  std::string json;
  Check(lowering_.describe(program_.get(), SinkInto(json)));
  return json;
}

gs_cache_outcome ExecutorPool::CacheOutcome() const {
  return lowering_.cache_outcome(program_.get());
}

size_t ExecutorPool::EstimatedBytes() {
  const size_t each = ProgramBytes(lowering_, program_.get());
  const std::lock_guard lock(mutex_);
  return each * executors_.size();
}

void ExecutorPool::Trim() {
  const std::lock_guard lock(mutex_);
  for (Slot* executor = idle_; executor != nullptr; executor = executor->next_idle) {
    lowering_.trim(executor->handle.get());
  }
}

void ExecutorPool::Sweep() {
  const std::lock_guard lock(mutex_);
  for (Slot** link = &idle_; *link != nullptr;) {
    Slot& executor = **link;
    if (++executor.idle_sweeps == kSweepsUntilIdle) {
      const gs_executor_statistics& seen = executor.last_seen;
      lowering_.statistics(executor.handle.get(), &executor.last_seen);
      if (seen.cached_bytes >= kLeastIdleBytes) lowering_.trim(executor.handle.get());
      // A gear's workspace goes only with its executor. The warmest stays ready for the next run.
      if (seen.live_bytes >= kLeastIdleBytes && link != &idle_) {
        *link = executor.next_idle;
        Retire(executor);
        continue;
      }
    }
    link = &executor.next_idle;
  }
}

void ExecutorPool::Retire(const Slot& executor) {
  AddCounts(executor.last_seen, retired_);
  std::erase_if(executors_, [&](const auto& each) { return each.get() == &executor; });
}

void ExecutorPool::StayWatched() {
  const pid_t process = ThisProcess();
  if (watched_in_ == process || watched_in_.exchange(process) == process) return;
  Janitor::OfThisProcess().Watch(*this);
}

size_t ExecutorPool::AddUp(gs_executor_statistics& totals) {
  const std::lock_guard lock(mutex_);
  for (Slot* executor = idle_; executor != nullptr; executor = executor->next_idle) {
    lowering_.statistics(executor->handle.get(), &executor->last_seen);
  }
  AddCounts(retired_, totals);
  for (const auto& executor : executors_) {
    const gs_executor_statistics& seen = executor->last_seen;
    AddCounts(seen, totals);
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

ExecutorPool::Slot& ExecutorPool::Load() {
  auto executor = std::make_unique<Slot>(Owned<gs_executor>(nullptr, lowering_.unload));
  gs_executor* handle = nullptr;
  Check(lowering_.load(program_.get(), &handle));
  executor->handle.reset(handle);
  lowering_.statistics(handle, &executor->last_seen);

  const std::lock_guard lock(mutex_);
  return *executors_.emplace_back(std::move(executor));
}

ExecutorPool::Slot& ExecutorPool::Take() {
  if (const std::lock_guard lock(mutex_); idle_ != nullptr) {
    return *std::exchange(idle_, idle_->next_idle);
  }
  const DelayForks delay;
  return Load();
}

void ExecutorPool::GiveBack(Slot& executor) {
  const std::lock_guard lock(mutex_);
  executor.idle_sweeps = 0;
  executor.next_idle = std::exchange(idle_, &executor);
}

}  // namespace gs::hybrid
