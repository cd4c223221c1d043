#include "runtime/executor.hpp"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace gs::lowering {
namespace {

std::deque<Stream> CreateStreams(const Devices& devices) {
  std::deque<Stream> streams;
  for (size_t id = 0; id < devices.stream_count(); ++id) {
    streams.emplace_back(devices.OfStream(id)).ReservePinnedMemory();
  }
  return streams;
}

}  // namespace

GraphInstance::Kernels::~Kernels() {
  for (size_t k = objects.size(); k-- > 0;) graph.kernels[k].destroy(objects[k]);
}

GraphInstance::GraphInstance(const ExecGraph& graph, const Slots& outer)
    : graph_(graph), feeds_(*outer.feeds), kernels_{graph, {}} {
  std::vector<void*>& objects = kernels_.objects;
  objects.reserve(graph.kernels.size());
  for (const KernelDef& kernel : graph.kernels) {
    objects.push_back(kernel.construct({&feeds_, &graph, objects, &outer}, arena_));
  }
  records_.reserve(graph.steps.size());
  for (const Step step : graph.steps) {
    const KernelDef& kernel = graph.kernels[step.kernel];
    records_.push_back({step.is_guard ? kernel.release : kernel.run, objects[step.kernel]});
  }
}

void GraphInstance::Run() {
  const Record* record = records_.data();
  const Record* const last = record + records_.size();
  try {
    for (; record != last; ++record) record->function(record->kernel);
  } catch (...) {
    const auto failed_step = static_cast<size_t>(record - records_.data());
    for (const Stream& stream : feeds_.streams) stream.Drain();
    Unwind(failed_step);
    const Node* node = graph_.kernels[graph_.steps[failed_step].kernel].node;
    if (node == nullptr) throw;
    WithContext([] { throw; }, *node);
  }
}

void GraphInstance::Unwind(size_t failed_step) {
  std::vector<bool> released(graph_.kernels.size());
  for (size_t i = failed_step; i-- > 0;) {
    const auto [kernel, is_guard] = graph_.steps[i];
    if (is_guard) released[kernel] = true;
    const KernelFunction release = graph_.kernels[kernel].release;
    if (release != nullptr && !released[kernel]) release(kernels_.objects[kernel]);
  }
}

void GraphInstance::RunGuards(std::span<const Step> steps) {
  for (const Step step : steps) graph_.kernels[step.kernel].release(kernels_.objects[step.kernel]);
}

LoadedProgram::LoadedProgram(const LoweredProgram& program, Feeds& feeds)
    : feeds_(feeds), init_(program.init, {&feeds}), deinit_(program.DeInitSteps()) {
  for (const auto& main : program.mains) mains_.emplace_back(*main, init_.slots());
  init_.Run();
}

LoadedProgram::~LoadedProgram() {
  // A run waits for a stream's last event, which the stream may not have let go of yet.
  for (const Stream& stream : feeds_.streams) stream.Drain();
  init_.RunGuards(deinit_);
}

Executor::Executor(const LoweredProgram& program, const Devices& devices,
                   const gs_allocators& allocators, LateCompiler* late_compiler)
    : feeds_{.streams = CreateStreams(devices),
             .cancellation = Cancellation(devices.host()),
             .load_allocators = allocators,
             .accelerator = devices.accelerator(),
             .late_compiler = late_compiler},
      own_(program, feeds_) {
  feeds_.statistics.pool_allocations = 0;  // Those of Init are no run's.
}

void Executor::Run(GraphInstance& main, std::span<const gs_tensor> inputs,
                   gs_output_allocator outputs, const gs_run_memory& given,
                   const gs_allocators& allocators) {
  feeds_.inputs = inputs;
  feeds_.outputs = outputs;
  feeds_.buffers = {given.outputs, given.output_count};
  feeds_.run_allocators = allocators;
  gs_executor_statistics& statistics = feeds_.statistics;
  ++statistics.runs;
  feeds_.cancellation.BeginRun(given);
  const std::unique_lock turn = WaitForTurn();
  // For now, the peak is this run's own.
  const uint64_t earlier_peak_bytes = std::exchange(statistics.peak_bytes, statistics.live_bytes);
  try {
    main.Run();
  } catch (...) {
    EndRun(earlier_peak_bytes);
    throw;
  }
  EndRun(earlier_peak_bytes);
}

std::unique_lock<std::timed_mutex> Executor::WaitForTurn() {
  if (feeds_.turn == nullptr) return {};
  constexpr std::chrono::milliseconds kBetweenChecks(10);
  std::unique_lock turn(*feeds_.turn, std::try_to_lock);
  while (!turn && !turn.try_lock_for(kBetweenChecks)) feeds_.cancellation.Check();
  return turn;
}

void Executor::EndRun(uint64_t earlier_peak_bytes) {
  gs_executor_statistics& statistics = feeds_.statistics;
  const uint64_t needed_bytes = statistics.peak_bytes - statistics.live_bytes;
  statistics.peak_bytes = std::max(statistics.peak_bytes, earlier_peak_bytes);
  if (surplus_.IsDueAfter(needed_bytes)) Trim();
}

void Executor::Trim() {
  surplus_.NoteTrim();
  for (L2Allocator* pool : feeds_.l2_allocators) pool->ReturnIdleSegments();
  for (L1Allocator* cache : feeds_.l1_allocators) cache->Trim();
#ifdef __GLIBC__
  malloc_trim(0);  // Small blocks come from the heap, which keeps what is freed.
#endif
}

gs_executor_statistics Executor::statistics() const {
  gs_executor_statistics statistics = feeds_.statistics;
  for (const L1Allocator* cache : feeds_.l1_allocators) {
    statistics.system_allocations += cache->system_allocations();
    statistics.cached_bytes += cache->cached_bytes();
  }
  for (const L2Allocator* pool : feeds_.l2_allocators)
    statistics.cached_bytes += pool->held_bytes();
  statistics.cached_bytes -= statistics.live_bytes;
  return statistics;
}

}  // namespace gs::lowering
