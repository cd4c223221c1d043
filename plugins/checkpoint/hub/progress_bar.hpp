// Shows a download on standard error if that is a terminal, and otherwise logs a line.
#pragma once

#include <chrono>
#include <string>

#include "gearshift/cpp/host.hpp"

namespace gs::checkpoint {

class ProgressBar {
 public:
  ProgressBar(Host host, const std::string& name, size_t done, size_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Show(size_t done);

 private:
  using Clock = std::chrono::steady_clock;

  std::string name_;
  size_t at_first_;
  size_t total_;
  bool is_shown_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace gs::checkpoint
