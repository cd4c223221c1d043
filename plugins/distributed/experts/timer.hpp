// Adds the time that a scope takes to a total.
#pragma once

#include <chrono>

namespace gs::distributed {

class ScopeTimer {
 public:
  explicit ScopeTimer(double& total_seconds) : total_seconds_(total_seconds) {}
  ScopeTimer(const ScopeTimer&) = delete;
  ScopeTimer& operator=(const ScopeTimer&) = delete;
  ~ScopeTimer() { total_seconds_ += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  double& total_seconds_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace gs::distributed
