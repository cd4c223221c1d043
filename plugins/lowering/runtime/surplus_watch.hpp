// Tells when an executor's pools still hold what only some earlier, far larger run needed.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace gs::lowering {

class SurplusWatch {
 public:
  // Call it after each run, with the most that the run took from the pools. True if they should be
  // trimmed now.
  bool IsDueAfter(uint64_t needed_bytes) {
    if (needed_bytes >= given_back_bytes_ / 2 && given_back_bytes_ > 0) {
      // Large runs belong to this traffic after all, so wait longer for the next.
      given_back_bytes_ = 0;
      patience_in_runs_ = std::min(2 * patience_in_runs_, kMostRuns);
    }
    largest_bytes_ = std::max(largest_bytes_, needed_bytes);
    if (needed_bytes >= largest_bytes_ / 2 || largest_bytes_ - needed_bytes < kLeastBytes) {
      small_runs_ = 0;
      return false;
    }
    const Clock::time_point now = Clock::now();
    if (small_runs_++ == 0) small_since_ = now;
    if (small_runs_ < patience_in_runs_ && now - small_since_ < kPatience) return false;
    given_back_bytes_ = largest_bytes_;
    return true;
  }

  void NoteTrim() { largest_bytes_ = 0; }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr uint64_t kLeastBytes = uint64_t{8} << 20;  // Less is not worth allocating again.
  static constexpr uint64_t kMostRuns = uint64_t{1} << 32;
  static constexpr std::chrono::seconds kPatience{30};

  uint64_t largest_bytes_ = 0;  // Since the last trim.
  uint64_t given_back_bytes_ = 0;
  uint64_t small_runs_ = 0;
  uint64_t patience_in_runs_ = 1000;
  Clock::time_point small_since_;
};

}  // namespace gs::lowering
