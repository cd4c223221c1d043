#include "sampling/stop_filter.hpp"

#include <algorithm>

namespace gs::text {

std::string StopFilter::Add(std::string_view text) {
  if (has_stopped_) return "";
  held_ += text;
  size_t match = std::string::npos;
  for (const std::string& stop : stops_) match = std::min(match, held_.find(stop));
  if (match != std::string::npos) {
    has_stopped_ = true;
    return Flush().substr(0, match);
  }

  size_t ready = 0;
  const auto may_follow = [&](const std::string& stop) {
    return stop.starts_with(std::string_view(held_).substr(ready));
  };
  while (ready < held_.size() && std::ranges::none_of(stops_, may_follow)) ++ready;
  std::string passed = held_.substr(0, ready);
  held_.erase(0, ready);
  return passed;
}

}  // namespace gs::text
