// A smooth stand-in for imbalance, which also rewards relieving ranks that are nearly the busiest.
//
// Each load has a level, and the pressure is the weighted sum of the squares of what the ranks
// carry above it. When all levels cut off the same volume, the pressure over twice that volume
// changes as the weighted mean of the loads' smoothed peaks does.
#pragma once

#include <algorithm>
#include <vector>

#include "policies/layout.hpp"

namespace gs::hotspot {

class Pressure {
 public:
  // The levels start at the mean.
  explicit Pressure(const Layer& layer)
      : layer_(layer), levels_(layer.load_count(), 1), shifts_(layer.ranks) {}

  // Sets each level so that the ranks together carry `volume` above it.
  void CutOff(const Layout& layout, double volume);

  double On(const Layout& layout, size_t rank) const;

  // How fast the pressure on a rank falls as it sheds this expert's replica.
  double Slope(const Layout& layout, size_t rank, int32_t expert) const;

  // What evening out two ranks would gain.
  double MostGainBetween(const Layout& layout, size_t rank, size_t other) const;

  // By how much an allowed change would raise the pressure.
  double Rise(const Layout& layout, const Change& change) {
    if (!layout.IsSwap(change)) return RiseByPassing(layout, change);
    return RiseBySwap(layout, change.slot, change.refuge);
  }

  double RiseBySwap(const Layout& layout, size_t slot, size_t other) const {
    const double* share = layout.Share(layout.ExpertIn(slot));
    const double* other_share = layout.Share(layout.ExpertIn(other));
    const double* load = layout.Load(layout.RankOf(slot));
    const double* other_load = layout.Load(layout.RankOf(other));
    double rise = 0;
    for (size_t i = 0; i < levels_.size(); ++i) {
      const double shift = other_share[i] - share[i];
      rise += layer_.weights[i] * (Growth(i, load[i], shift) + Growth(i, other_load[i], -shift));
    }
    return rise;
  }

 private:
  double Excess(size_t index, double load) const {
    return std::max(load, levels_[index]) - levels_[index];
  }
  double Growth(size_t index, double load, double shift) const {
    const double before = Excess(index, load);
    const double after = Excess(index, load + shift);
    return after * after - before * before;
  }
  double RiseByPassing(const Layout& layout, const Change& change);

  const Layer& layer_;
  std::vector<double> levels_;
  std::vector<double> shifts_;  // Of each rank's load; zero between calls.
};

}  // namespace gs::hotspot
