// What the searches minimise: the load to expect on a layout's busiest rank.
//
// For any level, the peak is at most that level plus all that the ranks carry above it. The bound
// is tightest at the level that one rank is expected to pass, and near the truth there. Each rank
// adds a term of its own, so a change is judged by the few ranks that it touches.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "policies/layout.hpp"

namespace gs::hotspot {

struct Aim {
  double seen_weight = 0;  // Of the peak under the loads that were seen; later ones have the rest.
  double floor = 1;        // No layout has a lower peak.
  double move_price = 0;   // In imbalance.
  size_t max_moves = SIZE_MAX;
};

class Risk {
 public:
  Risk(Layout layout, const Aim& aim);

  const Layout& layout() const { return layout_; }
  const Aim& aim() const { return aim_; }

  // Sets the levels for the layout as it is now. Every rank's load is made uncertain by `blur`
  // times what is left to gain, so that relieving ranks that are nearly the busiest counts too.
  void Focus(double blur);

  // As of the last Focus: the expected peak, and that with the price of the moves.
  double peak() const { return peak_; }
  double cost() const { return cost_; }

  float On(size_t rank) const { return terms_[rank]; }

  // Whether the placement stays valid and within the budget.
  bool Allows(const Change& change) const {
    return layout_.Allows(change) && layout_.moves() + layout_.ExtraMoves(change) <= aim_.max_moves;
  }

  // How much an allowed change would add to the ranks' terms.
  float Rise(const Change& change) {
    if (!layout_.IsPlainSwap(change)) return RiseByTrying(change);
    work_ += 1;
    const size_t rank = layout_.RankOf(change.slot);
    const size_t other = layout_.RankOf(change.refuge);
    const Moments shift = layout_.LoadIn(change.refuge) - layout_.LoadIn(change.slot);
    return (Term(layout_.LoadOn(rank) + shift) - On(rank)) +
           (Term(layout_.LoadOn(other) - shift) - On(other));
  }

  void Apply(const Change& change);

  // All effort so far, in swaps that were judged.
  size_t work() const { return work_; }

 private:
  // The loads that were seen, or later ones.
  struct Outlook {
    float weight = 0;
    float level = 0;
    float blur = 0;  // A variance.

    // What a load of about normal distribution is expected to have above the level. A polynomial
    // stands in for the tail, since the last bit of exp differs between libraries.
    float Excess(float mean, float variance) const {
      const float deviation = std::sqrt(std::max(variance, 0.0F) + blur);
      const float reach = std::max(1 + (mean - level) / (kTail * deviation), 0.0F);
      const float bent = std::min(reach, kKnee);
      return deviation * (kAtLevel * (bent * bent) * (bent * bent) + kTail * (reach - bent));
    }

    // Sets the level and the blur, and returns the expected peak without that blur.
    double Focus(std::span<const float> means, std::span<const float> variances, double floor,
                 double share);
    double Settle(std::span<const float> means, std::span<const float> variances);

    static constexpr float kTail = 3.2F;     // Deviations below the level at which nothing is left.
    static constexpr float kAtLevel = 0.4F;  // Deviations in excess, if the mean is at the level.
    static constexpr float kKnee = 1.26F;    // The reach at which the slope is 1.
  };

  float Term(const Moments& load) const {
    const Forecast& forecast = layout_.forecast();
    const float later = later_.weight * later_.Excess(load.mean, forecast.LaterVariance(load));
    if (seen_.weight == 0) return later;
    return later + seen_.weight * seen_.Excess(load.mean, forecast.SeenVariance(load));
  }

  float RiseByTrying(const Change& change);

  Layout layout_;
  Aim aim_;
  Outlook seen_;
  Outlook later_;
  std::vector<float> terms_;
  double peak_ = 0;
  double cost_ = 0;
  size_t work_ = 0;
};

// The layout of the least cost so far, within the budget.
struct BestLayout {
  SlotExperts experts;
  double cost = INFINITY;

  // It has just been focused.
  void Offer(const Risk& risk);
};

}  // namespace gs::hotspot
