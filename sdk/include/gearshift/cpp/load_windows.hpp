// The recent load of a model's experts, for whoever moves them while it runs. Windows stay apart,
// in whole counts, since their differences tell a lasting skew from chance.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

namespace gs {

class LoadWindows {
 public:
  using Window = std::vector<double>;  // One layer's experts after another's.
  static constexpr size_t kKept = 24;

  // Layers are numbered in the order of these calls, which come before all others.
  void AddLayer(size_t expert_count) {
    starts_.push_back(starts_.back() + expert_count);
    open_.resize(starts_.back());
  }

  void Count(size_t layer, size_t expert, double tokens) {
    open_[starts_[layer] + expert] += tokens;
    choices_ += tokens;
  }

  // Closes the window once it is full enough to say something, and spans several steps.
  void EndStep() {
    constexpr size_t kLeastSteps = 4;
    constexpr double kLeastChoicesPerExpert = 16;
    const double enough = kLeastChoicesPerExpert * static_cast<double>(open_.size());
    if (++steps_ >= kLeastSteps && choices_ >= enough) Close();
  }

  // Passes over an empty one.
  void Close() {
    if (choices_ == 0) return;
    if (closed_.size() == kKept) closed_.pop_front();
    closed_.push_back(std::exchange(open_, Window(open_.size())));
    choices_ = 0;
    steps_ = 0;
    ++unseen_;
  }

  // Whether enough has happened since the last look for another.
  bool has_news() const {
    constexpr size_t kLeastWindows = 8;
    constexpr size_t kWindowsPerLook = 4;
    return closed_.size() >= kLeastWindows && unseen_ >= kWindowsPerLook;
  }

  // True once for such news, and not during a rest.
  bool TakeLook() {
    if (!has_news() || Clock::now() < rest_end_) return false;
    unseen_ = 0;
    return true;
  }

  // Takes what a look or its moves have cost, and holds all of that to a twentieth of the time.
  void RestAfter(double seconds) {
    const std::chrono::duration<double> rest(20 * seconds);
    rest_end_ = std::max(rest_end_, Clock::now()) + duration_cast<Clock::duration>(rest);
  }

  const std::deque<Window>& closed() const { return closed_; }  // The oldest first.

  std::span<const double> LayerOf(const Window& window, size_t layer) const {
    return std::span(window).subspan(starts_[layer], starts_[layer + 1] - starts_[layer]);
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<size_t> starts_ = {0};
  Window open_;
  double choices_ = 0;
  size_t steps_ = 0;
  std::deque<Window> closed_;
  size_t unseen_ = 0;
  Clock::time_point rest_end_;
};

}  // namespace gs
