// Memory that runs have stopped needing goes back unasked, and memory that they still need stays.
#include <chrono>
#include <thread>

#include "fixture.hpp"

namespace gs::hybrid {
namespace {

class IdleMemory : public HybridTest {
 protected:
  static constexpr int64_t kHuge = 1600;  // Its square of floats is 10 MB.

  // The input is small, and a tensor inside has its size squared.
  void Build(const OptionList& options = {}) {
    ModelBuilder model;
    const std::string x = model.Input("x", {"n", 1});
    model.Output(model.Op("ReduceMax", {model.Op("MatMul", {x, model.Op("Transpose", {x})})}));
    manager_.AddGraph(0, Save(model), options);
    manager_.BuildGraph(0);
  }

  void Run(int64_t size, int times = 1, const gs_run_memory& memory = {sizeof(gs_run_memory)}) {
    const Tensor input = Tensor::Random({size, 1}, 1);
    const gs_tensor view = input.view();
    Outputs outputs;
    for (int i = 0; i < times; ++i) manager_.RunGraphIn(0, {&view, 1}, memory, outputs.allocator());
  }

  gs_executor_statistics Fallback() const { return manager_.Statistics(0).dynamic_totals; }
};

TEST_F(IdleMemory, GoesBackWhileSmallRunsFollowAHugeOne) {
  Build();
  Run(kHuge);
  EXPECT_GT(Fallback().cached_bytes, 10'000'000);
  Run(4, 1500);
  EXPECT_LT(Fallback().cached_bytes, 1'000'000);
  EXPECT_GT(Fallback().peak_bytes, 10'000'000);
}

TEST_F(IdleMemory, SteadyTrafficOfMixedSizesStopsAllocating) {
  Build();
  const auto serve = [&](int small_runs) {
    Run(kHuge);
    Run(4, small_runs);
    return Fallback().system_allocations;
  };
  const uint64_t warm = serve(500);
  EXPECT_EQ(serve(500), warm);
  EXPECT_EQ(serve(500), warm);

  // Huge runs that are rarer than that are taken for the last, but only once.
  serve(1500);
  const uint64_t wiser = serve(1500);
  EXPECT_GT(wiser, warm);
  EXPECT_EQ(serve(1500), wiser);
}

TEST_F(IdleMemory, WhenNothingRunsOnlyOneGearWorkspaceStays) {
  Build({{"gears", StrCat("n=", kHuge)}, {"ge.compileHybridMode", "1"}});
  // A run from within another needs a second executor.
  bool has_run = false;
  std::function<void()> overlap = [&] {
    if (!std::exchange(has_run, true)) Run(kHuge);
  };
  const auto ask = [](void* context) {
    (*static_cast<std::function<void()>*>(context))();
    return 0;
  };
  Run(kHuge, 1,
      {.struct_size = sizeof(gs_run_memory), .is_cancelled = ask, .cancel_context = &overlap});
  Run(kHuge + 1);
  EXPECT_EQ(manager_.Statistics(0).gear_executors, 2);

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (Fallback().cached_bytes > 0 || manager_.Statistics(0).gear_executors > 1) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  const gs_executor_statistics before = manager_.Statistics(0).gear_totals;
  EXPECT_EQ(before.runs, 2);
  Run(kHuge);
  EXPECT_EQ(manager_.Statistics(0).gear_totals.system_allocations, before.system_allocations);
}

}  // namespace
}  // namespace gs::hybrid
