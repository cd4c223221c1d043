// Passes a text on as it arrives, up to the first stop string.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gs::text {

class StopFilter {
 public:
  // None is empty.
  explicit StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) {}

  // Holds back an end that could begin a stop string. Gives nothing once it has stopped.
  std::string Add(std::string_view text);

  // What was held back, for when the text is over.
  std::string Flush() { return std::exchange(held_, {}); }

  bool has_stopped() const { return has_stopped_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace gs::text
