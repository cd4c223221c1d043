// How much imbalance the drawing of finitely many tokens makes by itself.
#pragma once

#include "plans/scoring.hpp"

namespace gs::hotspot {

// Of a placement that is perfect in the long run. All is 0 unless the loads are whole counts.
struct Chance {
  double excess = 0;         // What its imbalance on these loads would be above 1.
  double excess_of_sum = 0;  // The same on their sum.
  double error = 0;          // The standard deviation of the first.

  static Chance Of(const Loads& loads, size_t ranks);

  // Whether the imbalance is what chance makes, and the loads are enough to be sure of that.
  bool Explains(double imbalance) const;

  // What a plan that was fitted to these loads would have on another sample of them.
  double OnNextSample(double fitted_imbalance) const;
};

// The standard deviation of the difference between two placements' imbalances on `later`, if
// neither is better. It goes by how far the ranks of `plan` stray there from what `earlier`
// promised, so it covers any kind of noise, and not only that of counting.
double ErrorOfGain(const Loads& earlier, const Loads& later, const Placement& plan,
                   Dispatch dispatch);

// A difference is real from this many standard deviations.
inline constexpr double kConvincingDeviations = 3;

}  // namespace gs::hotspot
