// The thread pool, as kernels reach it through a device.
#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <memory>
#include <thread>
#include <vector>

#include "device.hpp"
#include "gearshift/cpp/usable_cpus.hpp"

namespace gs::cpu::test {
namespace {

// Its counters are plain, so ThreadSanitizer sees any item or thread index that is used twice.
void ExpectEachItemOnce(Device& device, size_t item_count) {
  std::vector<int> visits(item_count);
  std::vector<size_t> by_thread(device.thread_count);
  device.ParallelFor(item_count, [&](size_t item, size_t thread) {
    ++visits[item];
    ++by_thread.at(thread);
  });
  ASSERT_EQ(visits, std::vector<int>(item_count, 1));
  for (const size_t count : by_thread) item_count -= count;
  ASSERT_EQ(item_count, 0);
}

// Returns only if every thread of the pool is running an item at one moment.
void MeetOnAllThreads(Device& device, std::vector<pid_t>& thread_ids) {
  std::atomic<size_t> arrived = 0;
  thread_ids.resize(device.thread_count);
  device.ParallelFor(device.thread_count, [&](size_t item, size_t thread) {
    EXPECT_EQ(item, thread);  // Each starts on its own share.
    thread_ids[thread] = gettid();
    for (++arrived; arrived < device.thread_count;) std::this_thread::yield();
  });
}

bool IsAsleep(pid_t thread_id) {
  std::string status;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread_id) + "/stat"), status);
  return status.find(") S ") != std::string::npos;
}

TEST(ThreadPool, RunsEachItemOnce) {
  for (const size_t threads : {1, 2, 3, 9}) {
    Device device(threads, InstructionSet::kBaseline);
    for (size_t round = 0; round < 600; ++round) ExpectEachItemOnce(device, round % 41);
  }
}

TEST(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  Device device(3, InstructionSet::kBaseline);
  std::vector<pid_t> thread_ids;
  for (int round = 0; round < 3; ++round) {
    MeetOnAllThreads(device, thread_ids);
    EXPECT_EQ(thread_ids[0], gettid());
    // A worker that spun for ever would keep this test from ending.
    while (!IsAsleep(thread_ids[1]) || !IsAsleep(thread_ids[2])) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

TEST(ThreadPool, StealsFromAThreadThatIsHeldUp) {
  constexpr size_t kItems = 16;
  Device device(2, InstructionSet::kBaseline);
  std::atomic<size_t> done = 0;
  std::vector<size_t> thread_of(kItems);
  device.ParallelFor(kItems, [&](size_t item, size_t thread) {
    while (item == 0 && done < kItems - 1) std::this_thread::yield();
    thread_of[item] = thread;
    ++done;
  });
  EXPECT_EQ(thread_of[1], 1);
}

TEST(ThreadPool, WakesACallerThatSleptOnASlowItem) {
  Device device(2, InstructionSet::kBaseline);
  const pid_t caller = gettid();
  std::atomic<bool> started = false;
  bool finished = false;
  device.ParallelFor(2, [&](size_t item, size_t /*thread*/) {
    if (item == 1) started = true;
    while (!started || (item == 1 && !IsAsleep(caller))) std::this_thread::yield();
    if (item == 1) finished = true;
  });
  EXPECT_TRUE(finished);
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  Device device(3, InstructionSet::kBaseline);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&device] {
      for (size_t round = 0; round < 500; ++round) ExpectEachItemOnce(device, round % 23);
    });
  }
}

TEST(ThreadPool, DevicesShareTheProcessesThreads) {
  const auto count_threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const size_t threads = UsableCpus() + 1;
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(std::make_unique<Device>(threads, InstructionSet::kBaseline));
  const auto with_one = count_threads();
  for (size_t i = 0; i < 8; ++i) {
    devices.push_back(std::make_unique<Device>(threads - i % 2, InstructionSet::kBaseline));
  }
  EXPECT_LE(count_threads(), with_one);
  devices.erase(devices.begin());
  std::vector<pid_t> thread_ids;
  for (const auto& device : devices) MeetOnAllThreads(*device, thread_ids);
}

TEST(ThreadPool, DevicesComeAndGoWhileOthersWork) {
  std::vector<std::jthread> callers(4);
  for (size_t caller = 0; caller < callers.size(); ++caller) {
    callers[caller] = std::jthread([caller] {
      for (size_t life = 0; life < 20; ++life) {
        Device device(2 + (caller + life) % 3, InstructionSet::kBaseline);
        for (size_t round = 0; round < 25; ++round) ExpectEachItemOnce(device, round);
      }
    });
  }
}

TEST(ThreadPool, RunsANestedLoopOnItsCaller) {
  Device device(2, InstructionSet::kBaseline);
  device.ParallelFor(4, [&](size_t /*item*/, size_t /*thread*/) {
    const pid_t outer = gettid();
    device.ParallelFor(5, [&](size_t, size_t) { EXPECT_EQ(gettid(), outer); });
    ExpectEachItemOnce(device, 7);
  });
}

TEST(ThreadPool, IsReachableThroughTheCTable) {
  Device device(2, InstructionSet::kBaseline);
  auto* table = reinterpret_cast<gs_cpu_device*>(device.handle());
  EXPECT_EQ(table->thread_count, 2);
  std::vector<size_t> squares(4);
  table->parallel_for(
      table, squares.size(),
      [](void* out, size_t item, size_t) { static_cast<size_t*>(out)[item] = item * item; },
      squares.data());
  EXPECT_THAT(squares, testing::ElementsAre(0, 1, 4, 9));
}

TEST(ParallelRanges, CoverTheCountAndStartAtWholeGrains) {
  Device device(3, InstructionSet::kBaseline);
  for (const size_t grain : {1, 7, 64}) {
    for (size_t count = 0; count < 300; count += 13) {
      std::vector<int> visits(count);
      device.ParallelRanges(count, grain, [&](size_t begin, size_t end) {
        EXPECT_EQ(begin % grain, 0);
        EXPECT_EQ(end - begin == count, count < 2 * grain);
        for (size_t i = begin; i < end; ++i) ++visits.at(i);
      });
      EXPECT_EQ(visits, std::vector<int>(count, 1));
    }
  }
}

}  // namespace
}  // namespace gs::cpu::test
