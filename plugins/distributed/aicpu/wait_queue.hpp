// The waits that one rank has pending.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "aicpu/signal.hpp"

namespace gs::distributed {

// Reads the word of a signal that was resolved against this process's windows.
int32_t PeekSignal(const ResolvedSignal& signal);

struct PendingWait {
  ResolvedSignal signal;
  int32_t expected_sum = 0;
  bool reset = false;
};

// For signals that senders only add to.
class WaitQueue {
 public:
  // PyPTO's ring has 1024 slots, and keeps one free.
  static constexpr size_t kMaxPending = 1023;

  explicit WaitQueue(int32_t opcode) : opcode_(opcode) {}

  // Throws a Fault for another opcode, a full queue, or a signal outside the status window.
  void Submit(const TaskCode& code, const TaskTables& tables);

  // Looks once at each wait, and drops those that are over. Returns whether none is left. Throws a
  // Fault for a word that has passed its value, since that wait could never end.
  bool Poll();

  // In the order of submission.
  std::span<const PendingWait> pending() const { return pending_; }

 private:
  int32_t opcode_;
  std::vector<PendingWait> pending_;
};

}  // namespace gs::distributed
