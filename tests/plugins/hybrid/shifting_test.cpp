// The option auto_gears, while runs go on.
#include <random>
#include <thread>

#include "fixture.hpp"

namespace gs::hybrid {
namespace {

class Shifting : public HybridTest {};

TEST_F(Shifting, GearsComeAndGoUnderRunsOnSeveralThreads) {
  AddAndBuild(0, {{"auto_gears", "1"}});
  for (int run = 0; run < 2; ++run) RunSum(0, {1, 40}, {1, 40});
  const uint64_t budget = 4 * SettledStatistics(manager_).added_gears.at(0).bytes;
  AddAndBuild(1, {{"auto_gears", "1"}, {"auto_gear_bytes", StrCat(budget)}});

  for (const int64_t first : {10, 20, 30}) {
    std::vector<std::jthread> clients;
    clients.reserve(3);
    for (uint32_t seed = 0; seed < 3; ++seed) {
      clients.emplace_back([this, first, seed] {
        std::mt19937 random(seed);
        for (int run = 0; run < 200; ++run) {
          const auto length = first + static_cast<int64_t>(random() % 3);
          RunSum(1, {1, length}, {1, length});
          if (run % 50 == 0) manager_.Statistics(1);
        }
      });
    }
    clients.clear();
    SettledStatistics(manager_, 1);
  }
  // Runs side by side make a gear grow, which a review notices after every 1,024.
  constexpr int kRuns = 2 * 1024;
  for (int run = 3 * 3 * 200; run < kRuns; ++run) {
    SettledStatistics(manager_, 1);
    RunSum(1, {1, 30}, {1, 30});
  }
  const GraphStatistics counts = SettledStatistics(manager_, 1);
  EXPECT_EQ(counts.added_gear_runs + counts.dynamic_runs, kRuns);
  EXPECT_GT(counts.gears_dropped, 0);
  EXPECT_EQ(counts.gears_built - counts.gears_dropped, counts.added_gears.size());
  uint64_t bytes = 0;
  for (const auto& gear : counts.added_gears) bytes += gear.bytes;
  EXPECT_LE(bytes, budget);
}

TEST_F(Shifting, RunsThatFailOrAskNotToCountEarnNoGear) {
  AddAndBuild(0, {{"auto_gears", "1"}});
  const SumInputs unfit({1, 5}, {1, 6});
  const SumInputs fit({1, 5}, {1, 5});
  const gs_run_memory uncounted{.struct_size = sizeof(uncounted), .flags = GS_RUN_EARNS_NO_GEAR};
  for (int run = 0; run < 5; ++run) {
    Outputs outputs;
    EXPECT_THROW(manager_.RunGraph(0, unfit.views, outputs.allocator()), Error);
    manager_.RunGraphIn(0, fit.views, uncounted, outputs.allocator());
  }
  EXPECT_EQ(SettledStatistics(manager_).gears_built, 0);
}

TEST_F(Shifting, AGraphCanGoOrBeBuiltAgainInTheMiddleOfAShift) {
  for (int turn = 0; turn < 6; ++turn) {
    AddAndBuild(0, {{"auto_gears", "1"}});
    for (int64_t run = 0; run < 16; ++run) RunSum(0, {1, 1 + run / 2}, {1, 1 + run / 2});
    if (turn % 2 == 0) {
      manager_.SetCompiledFlag(0, false);
      manager_.BuildGraph(0);
      EXPECT_EQ(RunSum(0, {1, 1}, {1, 1}), kDynamic);
    }
    manager_.RemoveGraph(0);
  }
}

}  // namespace
}  // namespace gs::hybrid
