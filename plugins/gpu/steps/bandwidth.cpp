// gpu.bandwidth: how fast a device copies, which bounds the decoding of one sequence.
#include <algorithm>
#include <cmath>
#include <random>

#include "device/gpu.hpp"
#include "gearshift/io/step_output.hpp"
#include "steps/steps.hpp"

namespace gs::gpu {
namespace {

// Some devices copy zeros more quickly.
void FillWithNoise(DriverQueue& queue, void* block, size_t bytes) {
  std::vector<uint64_t> noise(size_t{1} << 17);
  std::ranges::generate(noise, std::mt19937_64(bytes));
  size_t filled = std::min(bytes, std::span(noise).size_bytes());
  queue.Upload(noise.data(), filled, {block, 0});
  for (; filled < bytes; filled *= 2) {
    queue.Copy({block, 0}, std::min(filled, bytes - filled), {block, filled});
  }
  queue.Mark(/*timed=*/false)->Wait();
}

int64_t MedianCopyNs(Gpu& gpu, size_t bytes) {
  const auto new_block = [&] {
    return std::shared_ptr<void>(gpu.Allocate(bytes, SIZE_MAX),
                                 [&gpu](void* handle) { gpu.Release(handle); });
  };
  const std::shared_ptr<void> source = new_block();
  const std::shared_ptr<void> target = new_block();
  const std::unique_ptr<DriverQueue> queue = gpu.driver().NewQueue();
  FillWithNoise(*queue, source.get(), bytes);
  std::array<int64_t, 21> times{};
  for (int64_t& ns : times) {
    const std::unique_ptr<Marker> start = queue->Mark(/*timed=*/true);
    queue->Copy({source.get(), 0}, bytes, {target.get(), 0});
    const std::unique_ptr<Marker> end = queue->Mark(/*timed=*/true);
    end->Wait();
    ns = std::max<int64_t>(end->NsSince(*start), 1);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

void BandwidthStep(const StepCall& call) {
  const std::string backend = call.Text("backend");
  const KnownApi& known = *std::ranges::find(KnownApis(), backend, &KnownApi::name);
  std::optional<size_t> index;
  if (call.Has("device")) index = call.Integer("device");
  Gpu& gpu = *WithContext([&] { return &Gpu::Open(known.Get(), index); }, "backend ", backend);
  const size_t bytes = std::min<size_t>(call.Integer("bytes"), gpu.info().limits.max_block_bytes);
  const double rate =
      2e9 * static_cast<double>(bytes) / static_cast<double>(MedianCopyNs(gpu, bytes));
  SetResult(call, {{"name", gpu.info().name}, {"copy_bytes_per_second", rate}});
  call.SetSummary(StrCat(gpu.info().name, " copies ", std::llround(rate / 1e9),
                         " GB/s, counting bytes read and written.\n"));
}

}  // namespace gs::gpu
