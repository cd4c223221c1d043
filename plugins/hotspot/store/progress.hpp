// Tells the user about long work, and says nothing about short work.
#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "gearshift/cpp/host.hpp"

namespace gs::hotspot {

class ProgressLog {
 public:
  ProgressLog(Host host, std::string activity) : host_(host), activity_(std::move(activity)) {}

  // Cheap enough to call often. Throws once the user has asked to stop.
  void Report(double fraction) {
    host_.ThrowIfCancelled();
    const Clock::time_point now = Clock::now();
    if (now < next_line_ || !(fraction >= 0 && fraction < 1)) return;
    next_line_ = now + kQuietTime;
    host_.Log(GS_LOG_INFO, activity_, ": ", static_cast<int>(fraction * 100), "%");
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kQuietTime{2};

  Host host_;
  std::string activity_;
  Clock::time_point next_line_ = Clock::now() + kQuietTime;
};

}  // namespace gs::hotspot
