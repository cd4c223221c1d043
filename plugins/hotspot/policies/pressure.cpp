#include "policies/pressure.hpp"

#include <limits>
#include <utility>

namespace gs::hotspot {

// Each pass spreads the volume over the ranks that were above the last level, which only rises.
void Pressure::CutOff(const Layout& layout, double volume) {
  for (size_t i = 0; i < levels_.size(); ++i) {
    double level = std::numeric_limits<double>::lowest();
    do {
      levels_[i] = level;
      double total = 0;
      double count = 0;
      for (size_t rank = 0; rank < layer_.ranks; ++rank) {
        const double load = layout.Load(rank)[i];
        if (load < levels_[i]) continue;
        total += load;
        ++count;
      }
      if (count > 0) level = (total - volume) / count;
    } while (level > levels_[i]);
  }
}

double Pressure::On(const Layout& layout, size_t rank) const {
  double pressure = 0;
  for (size_t i = 0; i < levels_.size(); ++i) {
    const double excess = Excess(i, layout.Load(rank)[i]);
    pressure += layer_.weights[i] * excess * excess;
  }
  return pressure;
}

double Pressure::Slope(const Layout& layout, size_t rank, int32_t expert) const {
  double slope = 0;
  for (size_t i = 0; i < levels_.size(); ++i) {
    slope += layer_.weights[i] * Excess(i, layout.Load(rank)[i]) * layout.Share(expert)[i];
  }
  return slope;
}

double Pressure::MostGainBetween(const Layout& layout, size_t rank, size_t other) const {
  double gain = 0;
  for (size_t i = 0; i < levels_.size(); ++i) {
    const double load = layout.Load(rank)[i];
    const double other_load = layout.Load(other)[i];
    const double shift = (other_load - load) / 2;
    gain -= layer_.weights[i] * (Growth(i, load, shift) + Growth(i, other_load, -shift));
  }
  return gain;
}

double Pressure::RiseByPassing(const Layout& layout, const Change& change) {
  const int32_t taker = change.expert;
  const int32_t giver = layout.ExpertIn(change.refuge);
  const std::vector<size_t>& taker_slots = layout.SlotsOf(taker);
  const std::vector<size_t>& giver_slots = layout.SlotsOf(giver);
  double rise = 0;
  for (size_t i = 0; i < levels_.size(); ++i) {
    const double taker_share = layer_.load(taker, i) / static_cast<double>(taker_slots.size() + 1);
    const double giver_share = layer_.load(giver, i) / static_cast<double>(giver_slots.size() - 1);
    const double displaced = layout.Share(layout.ExpertIn(change.slot))[i];
    const double taker_shift = taker_share - layout.Share(taker)[i];
    const double giver_shift = giver_share - layout.Share(giver)[i];

    // A rank may be touched in several ways, so its shifts are summed before they are judged.
    shifts_[layout.RankOf(change.slot)] += taker_share - displaced;
    shifts_[layout.RankOf(change.refuge)] += displaced - giver_share;
    for (const size_t slot : giver_slots) shifts_[layout.RankOf(slot)] += giver_shift;
    double growth = 0;
    const auto judge = [&](size_t slot, double shift) {
      const size_t rank = layout.RankOf(slot);
      growth += Growth(i, layout.Load(rank)[i], shift + std::exchange(shifts_[rank], 0));
    };
    for (const size_t slot : taker_slots) judge(slot, taker_shift);
    for (const size_t slot : giver_slots) judge(slot, 0);
    judge(change.slot, 0);
    rise += layer_.weights[i] * growth;
  }
  return rise;
}

}  // namespace gs::hotspot
