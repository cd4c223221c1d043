#include "operators/split/swaps.hpp"

#include <cmath>

namespace gs::gpu {
namespace {

// In standard deviations. They are high, since each pair is the most extreme of its layer.
constexpr double kLeadOverChance = 5;
constexpr double kLeadOverSpread = 3;
// Of the two experts' load together.
constexpr double kLeastLeadShare = 0.1;

// One layer's counts. The expert -1 has none.
class LayerLoad {
 public:
  LayerLoad(const LoadWindows& windows, size_t layer) {
    for (const auto& window : windows.closed()) windows_.push_back(windows.LayerOf(window, layer));
  }

  size_t expert_count() const { return windows_.front().size(); }
  double Total(int32_t expert) const { return Sum(expert, 0); }
  double Latest(int32_t expert) const { return Sum(expert, windows_.size() * 3 / 4); }

  bool Leads(int32_t expert, int32_t other) const {
    const double lead = Total(expert) - Total(other);
    const double both = Total(expert) + Total(other);
    const auto count = static_cast<double>(windows_.size());
    double squares = 0;
    for (size_t window = 0; window < windows_.size(); ++window) {
      squares += std::pow(At(window, expert) - At(window, other) - lead / count, 2);
    }
    return lead > kLeadOverChance * std::sqrt(both) && lead > kLeastLeadShare * both &&
           lead > kLeadOverSpread * std::sqrt(squares * count / (count - 1)) &&
           Latest(expert) > Latest(other);
  }

 private:
  double At(size_t window, int32_t expert) const {
    return expert < 0 ? 0 : windows_[window][expert];
  }
  double Sum(int32_t expert, size_t first_window) const {
    double sum = 0;
    for (size_t window = first_window; window < windows_.size(); ++window)
      sum += At(window, expert);
    return sum;
  }

  std::vector<std::span<const double>> windows_;
};

}  // namespace

std::vector<Swap> ChooseSwaps(const LoadWindows& windows, size_t layer,
                              std::span<const int32_t> slots, size_t max_moves, CpuLoad& load) {
  const LayerLoad counts(windows, layer);
  std::vector<bool> is_hot(counts.expert_count());
  std::vector<std::pair<double, size_t>> coldest_slots;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot] >= 0) is_hot[slots[slot]] = true;
    coldest_slots.emplace_back(slots[slot] >= 0 ? counts.Total(slots[slot]) : -1, slot);
  }
  std::vector<std::pair<double, int32_t>> hottest_on_cpu;
  for (int32_t expert = 0; expert < std::ssize(is_hot); ++expert) {
    const double latest = counts.Latest(expert);
    load.all += latest;
    if (is_hot[expert]) continue;
    load.before += latest;
    load.after += latest;
    hottest_on_cpu.emplace_back(-counts.Total(expert), expert);
  }
  std::ranges::sort(coldest_slots);
  std::ranges::sort(hottest_on_cpu);

  std::vector<Swap> swaps;
  for (const auto& [order, expert] : hottest_on_cpu) {
    if (swaps.size() == std::min(max_moves, slots.size())) break;
    const size_t slot = coldest_slots[swaps.size()].second;
    if (!counts.Leads(expert, slots[slot])) continue;
    swaps.push_back({layer, static_cast<size_t>(expert), slot});
    load.after -= counts.Latest(expert) - counts.Latest(slots[slot]);
  }
  return swaps;
}

}  // namespace gs::gpu
