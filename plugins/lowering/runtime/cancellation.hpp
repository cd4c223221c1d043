// Asks, between launches, whether the run's caller or the host wants it to end.
#pragma once

#include <atomic>
#include <cstdint>

#include "gearshift/cpp/host.hpp"
#include "gearshift/memory.h"

namespace gs::lowering {

class Cancellation {
 public:
  explicit Cancellation(Host host) : host_(host) {}

  void BeginRun(const gs_run_memory& given) {
    is_cancelled_ = given.is_cancelled;
    context_ = given.cancel_context;
    elements_left_ = kElementsBetweenChecks;
    happened_.store(false, std::memory_order_relaxed);
    if (is_cancelled_ != nullptr) Check();
  }

  // Asking would slow a run of tiny launches, so those share one check.
  void BeforeLaunch(int64_t elements) {
    elements_left_ -= elements + kElementsPerLaunch;
    if (elements_left_ < 0) [[unlikely]] {
      Check();
    }
  }

  // Throws CANCELLED.
  void Check() {
    elements_left_ = kElementsBetweenChecks;
    const bool by_caller = is_cancelled_ != nullptr && is_cancelled_(context_) != 0;
    if (!by_caller && host_.table()->is_cancelled(host_.table()) == 0) return;
    happened_.store(true, std::memory_order_relaxed);
    Fail(GS_CANCELLED, by_caller ? "the run was cancelled" : "interrupted");
  }

  // For other threads, which then drop the launches that are queued for them.
  bool happened() const { return happened_.load(std::memory_order_relaxed); }

 private:
  static constexpr int64_t kElementsBetweenChecks = 1 << 16;
  static constexpr int64_t kElementsPerLaunch = kElementsBetweenChecks / 32;

  Host host_;
  int32_t (*is_cancelled_)(void* context) = nullptr;
  void* context_ = nullptr;
  int64_t elements_left_ = kElementsBetweenChecks;
  std::atomic<bool> happened_ = false;
};

}  // namespace gs::lowering
