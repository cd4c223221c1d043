// Which operator or kernel each thread is in, and what each stream has queued, kept where a signal
// handler can read it.
#pragma once

#include <array>
#include <atomic>
#include <thread>

#include "gearshift/cpp/operator.hpp"

namespace gs::lowering {

struct KernelCall {
  const void* code;   // The function, by which its plugin is found.
  const char* stage;  // Such as "launch".
  const gs_node* node;
};

// A thread's or a stream's. Logs are used again but never freed, so their list takes no lock.
class CallLog {
 public:
  // The gs_node may be gone before the work is done; its names are not.
  struct Queued {
    const void* code;
    const char* stage;
    NodeName node;
  };

  static CallLog& Take();
  void GiveBack();
  static CallLog& OfThisThread() { return own_ != nullptr ? *own_ : TakeForThisThread(); }

  static const CallLog* First() { return first_.load(); }
  const CallLog* next() const { return next_; }

  bool IsOfThisThread() const { return thread_.load() == std::this_thread::get_id(); }
  const KernelCall* current() const { return current_.load(std::memory_order_relaxed); }
  void SetCurrent(const KernelCall* call) { current_.store(call, std::memory_order_relaxed); }

  // What the stream was given since it was last idle: how many calls, and the first of them.
  size_t queued_count() const { return queued_count_.load(std::memory_order_acquire); }
  std::span<const Queued> queued() const {
    return std::span(queued_).first(std::min(queued_count(), queued_.size()));
  }
  void NoteQueued(const KernelCall& call);
  void NoteIdle() { queued_count_.store(0, std::memory_order_relaxed); }

 private:
  static CallLog& TakeForThisThread();

  static inline constinit thread_local CallLog* own_ = nullptr;
  static inline constinit std::atomic<CallLog*> first_ = nullptr;

  alignas(64) std::atomic<const KernelCall*> current_ = nullptr;  // Threads share no cache line.
  std::atomic<std::thread::id> thread_;
  std::atomic<bool> is_taken_ = true;
  CallLog* next_ = nullptr;
  std::atomic<size_t> queued_count_ = 0;
  std::array<Queued, 32> queued_{};
};

// A row of calls on one thread, each of which then costs a single store.
class CallScope {
 public:
  CallScope() = default;
  ~CallScope() { log_.SetCurrent(outer_); }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

  // It counts as under way until the next, or the scope's end.
  void Begin(const KernelCall& call) const { log_.SetCurrent(&call); }

 private:
  CallLog& log_ = CallLog::OfThisThread();
  const KernelCall* outer_ = log_.current();
};

// One call of a plugin's operator or kernel.
template <typename Result, typename... Parameters, typename... Arguments>
Result CallForNode(const char* stage, const gs_node* node, Result (*function)(Parameters...),
                   Arguments... arguments) {
  const KernelCall call{reinterpret_cast<const void*>(function), stage, node};
  const CallScope scope;
  scope.Begin(call);
  return function(arguments...);
}

}  // namespace gs::lowering
