// The waits that one rank has pending.
#include "aicpu/wait_queue.hpp"

#include <atomic>
#include <bit>

#include "aicpu/fault.hpp"

namespace gs::distributed {
namespace {

int32_t& WordOf(const ResolvedSignal& signal) {
  return *std::bit_cast<int32_t*>(signal.signal_addr);
}

}  // namespace

int32_t PeekSignal(const ResolvedSignal& signal) {
  return std::atomic_ref(WordOf(signal)).load(std::memory_order_relaxed);
}

void WaitQueue::Submit(const TaskCode& code, const TaskTables& tables) {
  Ensure(code.opcode == opcode_, FaultKind::kUnknownOpcode, "word 0: the opcode is ", code.opcode,
         ", must be ", opcode_);
  Ensure(pending_.size() < kMaxPending, FaultKind::kTooManyTasks, "at most ", kMaxPending,
         " waits can be pending");
  pending_.push_back({ResolveSignal(code, tables), code.wait.expected_sum, code.wait.reset});
}

bool WaitQueue::Poll() {
  std::erase_if(pending_, [](const PendingWait& wait) {
    const int32_t seen = PeekSignal(wait.signal);
    Ensure(seen <= wait.expected_sum, FaultKind::kOvershoot, "lane ", wait.signal.lane(), ", tile ",
           wait.signal.tile_index, ": expected ", wait.expected_sum, ", saw ", seen);
    return PollSignal(WordOf(wait.signal), wait.expected_sum, wait.reset);
  });
  return pending_.empty();
}

}  // namespace gs::distributed
