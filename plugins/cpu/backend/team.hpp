// Fork and join, for loops that may last only microseconds.
//
// Each thread is dealt one run of consecutive items, the same from call to call, so that it finds
// their data in its own cache. It works from the front of its run, then steals from the back of the
// others'. A call waits for items and never for threads: a worker that is asleep, has lost its
// processor or is helping another team delays nobody, unless it is in the middle of an item.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "backend/machine.hpp"
#include "backend/thread_pool.hpp"
#include "gearshift/cpp/sleepers.hpp"

namespace gs::cpu {

// A worker's place in a team.
struct Seat {
  Team* team;
  size_t thread;
};

// A thread that helps with one loop at a time, and then with the latest that has asked. So the
// teams that share it take turns.
class Worker {
 public:
  // The thread runs while it is in any team. These three need one lock.
  void JoinTeam();
  void LeaveTeam();
  size_t team_count() const { return team_count_; }

  // call tells one loop of the seat's team from the last. Wake must follow.
  void Ask(const Seat& seat, uint64_t call) {
    seat_.store(&seat, std::memory_order_release);
    call_.store(call, std::memory_order_release);
  }
  void Wake() { asleep_.WakeAll(); }

 private:
  void Serve();

  alignas(kCacheLineBytes) std::atomic<const Seat*> seat_ = nullptr;
  std::atomic<uint64_t> call_ = 0;
  std::atomic<bool> stopping_ = false;
  size_t team_count_ = 0;
  std::thread thread_;
  Sleepers asleep_;
};

// The threads of one device: a caller, and some workers.
class Team {
 public:
  explicit Team(std::vector<Worker*> workers);

  std::span<Worker* const> workers() const { return workers_; }
  size_t thread_count() const { return shares_.size(); }

  // One call at a time.
  void Run(uint32_t item_count, ThreadPool::Body* body, void* context);

  void TakeItems(size_t thread);

 private:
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

  std::vector<Worker*> workers_;
  std::vector<Seat> seats_;  // By worker.
  std::vector<Share> shares_;

  // Only who has taken an item reads these, and the call cannot end before that item does.
  alignas(kCacheLineBytes) ThreadPool::Body* body_ = nullptr;
  void* context_ = nullptr;

  alignas(kCacheLineBytes) uint64_t items_dealt_ = 0;
  alignas(kCacheLineBytes) std::atomic<uint64_t> items_done_ = 0;
  Sleepers caller_;
};

}  // namespace gs::cpu
