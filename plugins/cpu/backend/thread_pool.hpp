// A fork-join pool for loops that may last only microseconds.
//
// Each thread is dealt one run of consecutive items, the same from call to call, so that it finds
// their data in its own cache. It works from the front of its run, then steals from the back of the
// others'. A call waits for items and never for threads: a worker that is asleep or has lost its
// processor delays nobody, unless it is in the middle of an item.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "backend/machine.hpp"

namespace gs::cpu {

class ThreadPool {
 public:
  using Body = void(void* context, size_t item, size_t thread);

  // The caller of Run is one of the threads.
  explicit ThreadPool(size_t thread_count);
  ~ThreadPool();

  // As gs_cpu_device::parallel_for.
  void Run(size_t item_count, Body* body, void* context);

 private:
  // A number that threads can wait on: they spin for a moment, then sleep.
  class Counter {
   public:
    void Add(uint64_t amount);
    // Returns the value, once that is at least target.
    uint64_t WaitFor(uint64_t target);

   private:
    alignas(kCacheLineBytes) std::atomic<uint64_t> value_ = 0;
    std::atomic<uint32_t> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  // The items that one thread was dealt, and nobody has taken yet.
  class Share {
   public:
    void Deal(uint32_t begin, uint32_t end);
    std::optional<uint32_t> Take(bool from_front);

   private:
    struct alignas(uint64_t) Range {
      uint32_t begin;
      uint32_t end;
    };
    alignas(kCacheLineBytes) std::atomic<Range> range_ = Range{0, 0};
  };

  void Serve(size_t thread);
  void TakeItems(size_t thread);
  void Stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_ = false;

  // Only who has taken an item reads these, and the call cannot end before that item does.
  alignas(kCacheLineBytes) Body* body_ = nullptr;
  void* context_ = nullptr;

  alignas(kCacheLineBytes) std::atomic<bool> busy_ = false;
  uint64_t items_dealt_ = 0;  // Belongs to whoever set busy_.

  Counter calls_;
  Counter items_done_;
};

}  // namespace gs::cpu
