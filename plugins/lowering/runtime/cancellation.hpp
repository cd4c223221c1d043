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
    happened_.store(false, std::memory_order_relaxed);
    if (is_cancelled_ != nullptr) Check();
  }

  // Asking before every launch would slow a run of tiny ones. So a launch asks only if it has a
  // large tensor, or if it was given a turn at load.
  static bool IsLarge(size_t tensor_bytes) { return tensor_bytes >= kLargeBytes; }
  bool GivesTurn() { return ++launches_ % kLaunchesPerTurn == 0; }

  // Throws CANCELLED.
  [[gnu::noinline]] void Check() {
    const bool by_caller = is_cancelled_ != nullptr && is_cancelled_(context_) != 0;
    if (!by_caller && host_.table()->is_cancelled(host_.table()) == 0) return;
    happened_.store(true, std::memory_order_relaxed);
    Fail(GS_CANCELLED, by_caller ? "the run was cancelled" : "interrupted");
  }

  // For other threads, which then drop the launches that are queued for them.
  bool happened() const { return happened_.load(std::memory_order_relaxed); }

 private:
  static constexpr size_t kLargeBytes = size_t{64} << 10;
  static constexpr size_t kLaunchesPerTurn = 64;

  Host host_;
  int32_t (*is_cancelled_)(void* context) = nullptr;
  void* context_ = nullptr;
  size_t launches_ = 0;
  std::atomic<bool> happened_ = false;
};

}  // namespace gs::lowering
