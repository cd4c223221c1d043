// Times the CPU backend's matrix product, attention and thread pool. GEARSHIFT_CPU_INSTRUCTION_SET
// picks the instruction set, as it does for a model.
#include <benchmark/benchmark.h>

#include <memory>
#include <random>
#include <string>

#include "all_kernels.hpp"
#include "backend/backend.hpp"
#include "backend/memory.hpp"
#include "harness.hpp"
#include "products/gemm.hpp"

namespace gs::cpu::test {
namespace {

// A model reads each weight once per run, so it never finds one in a core's own caches. Timing one
// matrix over and over would hide most of what a short product costs.
constexpr size_t kRotatingWeightBytes = size_t{40} << 20;

std::unique_ptr<Device> OpenWithThreads(int64_t threads) {
  const std::string text = std::to_string(threads);
  const gs_option option{"threads", text.c_str()};
  gs_device* device = nullptr;
  Check(BackendTable().open(nullptr, {&option, 1}, &device));
  return std::unique_ptr<Device>(&Device::From(device));
}

std::shared_ptr<float> RandomBlock(size_t count) {
  const size_t bytes = count * sizeof(float);
  auto* block = static_cast<float*>(AllocateBlock(bytes));
  std::minstd_rand engine(1);
  std::uniform_real_distribution<float> uniform(-0.5f, 0.5f);
  std::generate_n(block, count, [&] { return uniform(engine); });
  return {block, [bytes](float* owned) { ReleaseBlock(owned, bytes); }};
}

void ReportMultiplications(benchmark::State& state, const Device& device, size_t count) {
  state.SetLabel(NameOf(device.instruction_set()));
  state.counters["flop"] = {2 * static_cast<double>(count),
                            benchmark::Counter::kIsIterationInvariantRate};
}

void TimeLinear(benchmark::State& state, size_t depth, size_t columns, Activation activation) {
  const auto rows = static_cast<size_t>(state.range(0));
  const auto device = OpenWithThreads(state.range(1));
  const size_t weight_size = PanelLayout(device->instruction_set(), depth, columns).element_count();
  const size_t weight_count = DivideUp(kRotatingWeightBytes, weight_size * sizeof(float));
  const auto weights = RandomBlock(weight_size * weight_count);
  const auto bias = RandomBlock(columns);
  const auto a = RandomBlock(rows * depth);
  const auto c = RandomBlock(rows * columns);
  const GemmPlan plan(*device, {rows, depth, columns});
  for (size_t turn = 0; state.KeepRunning(); ++turn) {
    const float* weight = weights.get() + turn % weight_count * weight_size;
    plan.Run(*device, {a.get(), depth, weight, c.get(), columns,
                       Epilogue{.bias = bias.get(), .activation = activation}});
  }
  ReportMultiplications(state, *device, rows * depth * columns);
}

void TimeAttention(benchmark::State& state, int64_t heads, int64_t head_size) {
  const int64_t length = state.range(0);
  const auto device = OpenWithThreads(state.range(1));
  std::mt19937 engine(1);
  const HostTensor x = RandomTensor({1, length, heads, head_size}, engine);
  const Sizes by_head = {0, 2, 1, 3};
  const KernelCall call{.domain = "gearshift",
                        .op = "Attention",
                        .attributes = {{"scale", 0.125f},
                                       {"q_perm", by_head},
                                       {"k_perm", Sizes{0, 2, 3, 1}},
                                       {"v_perm", by_head},
                                       {"output_perm", by_head}},
                        .inputs = {x, x, x, RandomTensor({1, 1, 1, length}, engine)},
                        .outputs = {x}};
  const auto launch = BindKernel(OperatorTable<AddAllKernels>(), *device, call);
  while (state.KeepRunning()) launch();
  ReportMultiplications(state, *device, 2 * heads * length * length * head_size);
}

void TimeEmptyLoop(benchmark::State& state) {
  const auto device = OpenWithThreads(state.range(0));
  while (state.KeepRunning()) {
    device->ParallelFor(device->thread_count * 4,
                        [](size_t item, size_t /*thread*/) { benchmark::DoNotOptimize(item); });
  }
}

void RowsAndThreads(benchmark::internal::Benchmark* timed) {
  timed->ArgNames({"rows", "threads"})->ArgsProduct({{1, 4, 16, 32, 128, 1024}, {1, 2}});
  timed->UseRealTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(TimeLinear, 384x384, 384, 384, Activation::kNone)->Apply(RowsAndThreads);
BENCHMARK_CAPTURE(TimeLinear, 384x1536_gelu, 384, 1536, Activation::kGelu)->Apply(RowsAndThreads);
BENCHMARK_CAPTURE(TimeLinear, 1536x384, 1536, 384, Activation::kNone)->Apply(RowsAndThreads);
BENCHMARK_CAPTURE(TimeLinear, 768x3072, 768, 3072, Activation::kNone)->Apply(RowsAndThreads);
BENCHMARK_CAPTURE(TimeLinear, 1024x512, 1024, 512, Activation::kNone)->Apply(RowsAndThreads);
BENCHMARK_CAPTURE(TimeAttention, 12x32, 12, 32)->Apply(RowsAndThreads);
BENCHMARK_CAPTURE(TimeAttention, 12x64, 12, 64)->Apply(RowsAndThreads);
BENCHMARK(TimeEmptyLoop)->ArgName("threads")->Arg(1)->Arg(2)->UseRealTime();

}  // namespace
}  // namespace gs::cpu::test
