// Seeded properties of the pools.
#include "runtime/allocators.hpp"

#include <cstring>
#include <random>

#include "session.hpp"

namespace gs::lowering {
namespace {

class AllocatorsTest : public LoweringTest {
 protected:
  // Allocates and frees in a seeded order. Each block is marked, and must keep its mark.
  void RandomRun(uint32_t seed, size_t largest_bytes) {
    std::mt19937 random(seed);
    std::vector<std::pair<L2Allocator::Block, char>> live;
    for (int step = 0; step < 200 || !live.empty(); ++step) {
      if (step < 200 && (live.empty() || random() % (live.size() + 6) < 6)) {
        const auto block = pool_.Allocate(1 + random() % largest_bytes, Usage::kNodeOutput);
        ASSERT_EQ(reinterpret_cast<uintptr_t>(gs_memory_address(block.memory)) % 64, 0);
        std::memset(gs_memory_address(block.memory), step, block.bytes);
        live.emplace_back(block, static_cast<char>(step));
        continue;
      }
      std::swap(live[random() % live.size()], live.back());
      const auto [block, mark] = live.back();
      const std::string_view bytes(static_cast<char*>(gs_memory_address(block.memory)),
                                   block.bytes);
      ASSERT_EQ(bytes, std::string(block.bytes, mark));
      pool_.Free(block);
      live.pop_back();
    }
    pool_.EndRun();
  }

  Device device_{watched_.host(), "cpu", {}};
  gs_executor_statistics statistics_{};
  L1Allocator l1_{device_, Placement::kDevice, SIZE_MAX};
  L2Allocator pool_{l1_, statistics_};
};

TEST_F(AllocatorsTest, BlocksNeverOverlapAndARepeatedRunTakesNothingNew) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    RandomRun(seed, size_t{10000} * (seed + 1));
    const size_t allocations = watched_.allocations;
    RandomRun(seed, size_t{10000} * (seed + 1));
    EXPECT_EQ(watched_.allocations, allocations) << seed;
    EXPECT_EQ(statistics_.live_bytes, 0);
  }
}

TEST_F(AllocatorsTest, EverLargerRunsDoNotPileUpMemory) {
  for (size_t largest = 10000; largest < 400000; largest += 5000) RandomRun(1, largest);
  EXPECT_LT(watched_.live_bytes, 3 * statistics_.peak_bytes);
}

}  // namespace
}  // namespace gs::lowering
