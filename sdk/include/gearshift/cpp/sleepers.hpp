// Sleeping until an atomic changes. Unlike a condition variable it needs no lock, which a waker
// would have to wait for, and which a fork could leave locked.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>

namespace gs {

// It has a cache line to itself, so that those who spin on the atomic do not slow the waker.
class alignas(64) Sleepers {
 public:
  template <typename Condition>
  void SleepUntil(const Condition& holds) {
    ++count_;
    for (uint32_t seen = wakings_; !holds(); seen = wakings_) Futex(FUTEX_WAIT_PRIVATE, seen);
    --count_;
  }

  // Call it after the change. Both sides write count_, so whichever is second sees the other.
  void WakeAll() {
    if (count_.fetch_add(0) == 0) return;
    ++wakings_;
    Futex(FUTEX_WAKE_PRIVATE, INT_MAX);
  }

 private:
  void Futex(int operation, uint32_t value) {
    syscall(SYS_futex, &wakings_, operation, value, nullptr);
  }

  std::atomic<uint32_t> count_ = 0;
  std::atomic<uint32_t> wakings_ = 0;
};

}  // namespace gs
