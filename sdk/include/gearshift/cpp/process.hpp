// State that must not outlive a fork. Only the forking thread reaches the child, so the others'
// locks stay locked there, their work stays half done, and nobody can join them.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <memory>

namespace gs {
namespace detail {

inline std::atomic<pid_t> process_id = [] {
  pthread_atfork(nullptr, nullptr, [] { process_id = getpid(); });
  return getpid();
}();

}  // namespace detail

// getpid without the system call.
inline pid_t ThisProcess() { return detail::process_id.load(std::memory_order_relaxed); }

// A library misses a fork that had already begun when it was loaded. This catches up with one.
inline void RefreshThisProcess() { detail::process_id = getpid(); }

// A T that is made at its first use in each process. A child leaves its parent's untouched.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (IsOurs(current_)) delete current_.load();
  }

  // The process's own. It is never destroyed, since threads may use it while the process exits.
  static T& Shared() {
    static PerProcess& shared = *new PerProcess;
    return shared.Get();
  }

  // Thread-safe.
  T& Get() {
    Made* current = current_;
    if (IsOurs(current)) return current->value;
    auto made = std::make_unique<Made>();
    return current_.compare_exchange_strong(current, made.get()) ? made.release()->value
                                                                 : current->value;
  }

  // Null before the first Get in this process.
  T* Find() const {
    Made* current = current_;
    return IsOurs(current) ? &current->value : nullptr;
  }

 private:
  struct Made {
    T value;
    pid_t process = ThisProcess();
  };

  static bool IsOurs(const Made* made) { return made != nullptr && made->process == ThisProcess(); }

  std::atomic<Made*> current_ = nullptr;
};

}  // namespace gs
