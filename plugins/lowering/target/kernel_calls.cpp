#include "target/kernel_calls.hpp"

#include <csignal>
#include <memory>
#include <utility>

namespace gs::lowering {
namespace {

// A handler cannot run on a stack that has overflowed.
class SpareStack {
 public:
  SpareStack() {
    stack_t stack{};
    if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
    bytes_ = std::make_unique_for_overwrite<char[]>(kBytes);
    stack = {.ss_sp = bytes_.get(), .ss_size = kBytes};
    sigaltstack(&stack, nullptr);
  }

  ~SpareStack() {
    stack_t stack{};
    if (!bytes_ || sigaltstack(nullptr, &stack) != 0 || stack.ss_sp != bytes_.get()) return;
    stack = {.ss_flags = SS_DISABLE};
    sigaltstack(&stack, nullptr);
  }

 private:
  static constexpr size_t kBytes = size_t{64} << 10;

  std::unique_ptr<char[]> bytes_;
};

}  // namespace

CallLog& CallLog::Take() {
  for (CallLog* log = first_.load(); log != nullptr; log = log->next_) {
    if (!log->is_taken_.exchange(true)) return *log;
  }
  auto* log = new CallLog;
  log->next_ = first_.load();
  while (!first_.compare_exchange_weak(log->next_, log)) continue;
  return *log;
}

void CallLog::GiveBack() {
  NoteIdle();
  thread_ = std::thread::id();
  is_taken_ = false;
}

CallLog& CallLog::TakeForThisThread() {
  struct UntilTheThreadEnds {
    ~UntilTheThreadEnds() { std::exchange(own_, nullptr)->GiveBack(); }
    SpareStack stack;
  };
  own_ = &Take();
  own_->thread_ = std::this_thread::get_id();
  thread_local const UntilTheThreadEnds kHeld;
  return *own_;
}

void CallLog::NoteQueued(const KernelCall& call) {
  const size_t count = queued_count();
  if (count < queued_.size()) {
    queued_[count] = {call.code, call.stage, {call.node->name, call.node->domain, call.node->op}};
  }
  queued_count_.store(count + 1, std::memory_order_release);
}

}  // namespace gs::lowering
