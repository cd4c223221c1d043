// The signals of the collectives, and the task code that finds and awaits them.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "aicpu/wait_queue.hpp"
#include "comm/window_allocator.hpp"

namespace gs::distributed {

enum class Collective { kBarrier, kGather, kDispatch, kCombine, kClose };
inline constexpr std::array<std::string_view, 5> kCollectiveNames = {
    "barrier", "all-gather", "dispatch", "combine", "close"};

// One element of the signal tensor.
struct SignalPlace {
  size_t sender = 0;  // The lane.
  Collective collective = Collective::kBarrier;
  size_t set = 0;
};

class SignalBoard {
 public:
  // A rank can be one meeting ahead of another, so meetings alternate between two sets of words.
  static constexpr size_t kSets = 2;

  SignalBoard(size_t rank_count, int32_t opcode);

  std::span<const int32_t> words() const { return words_; }
  int32_t expected_sum() const { return code_.wait.expected_sum; }
  size_t window_bytes() const { return context_.win_status_size; }

  // Takes each rank's status window, which its data window follows. Comes before the calls below.
  void Attach(size_t rank, std::span<std::byte* const> windows);

  // In this rank's window. Any other rank has the word at the same offset.
  ResolvedSignal Find(const SignalPlace& place) const;
  size_t OffsetOf(const SignalPlace& place) const;

  void Submit(const SignalPlace& place, WaitQueue& queue) const;

 private:
  using Expressions = std::array<uint64_t, 3>;
  static Expressions ExpressionsOf(const SignalPlace& place);
  TaskTables TablesWith(const Expressions& expressions) const;

  std::vector<int32_t> words_;
  TaskCode code_;
  uint64_t vaddr_ = 0;
  GroupContext context_;
};

}  // namespace gs::distributed
