// Seeded properties of the pools.
#include "runtime/allocators.hpp"

#include <atomic>
#include <chrono>
#include <cstring>
#include <random>
#include <thread>

#include "session.hpp"

namespace gs::lowering {
namespace {

class AllocatorsTest : public LoweringTest {
 protected:
  void SetUp() override { pool_.Bind(l1_, stream_); }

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
  L1Allocator l1_{device_, Placement::kCpu, SIZE_MAX};
  Stream stream_{device_};
  std::vector<L2Allocator*> peers_;
  L2Allocator pool_{statistics_, peers_};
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

TEST_F(AllocatorsTest, AShortageDrainsThisStreamAndThenTheOthers) {
  constexpr size_t kUnit = size_t{1} << 20;
  L1Allocator limited(device_, Placement::kCpu, 4 * kUnit);
  const Stream side(device_);
  L2Allocator mine(statistics_, peers_);
  L2Allocator other(statistics_, peers_);
  peers_ = {&mine, &other};
  mine.Bind(limited, stream_);
  other.Bind(limited, side);
  for (L2Allocator* pool : peers_) pool->Free(pool->Allocate(kUnit, Usage::kNodeOutput));
  std::atomic<bool> finished = false;
  side.Enqueue(
      [](void* flag) -> gs_status* {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        *static_cast<std::atomic<bool>*>(flag) = true;
        return nullptr;
      },
      &finished);

  mine.Free(mine.Allocate(3 * kUnit, Usage::kNodeOutput));
  EXPECT_EQ(other.held_bytes(), kUnit);
  const L2Allocator::Block all = mine.Allocate(4 * kUnit, Usage::kNodeOutput);
  EXPECT_EQ(other.held_bytes(), 0);
  EXPECT_TRUE(finished);
  EXPECT_THAT(ErrorOf(GS_OUT_OF_MEMORY, [&] { other.Allocate(128, Usage::kWorkspace); }),
              Mentions("128 bytes of device memory"));
  mine.Free(all);
}

}  // namespace
}  // namespace gs::lowering
