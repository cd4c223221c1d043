// What no plan can beat.
#pragma once

#include <vector>

#include "gearshift/placement_policy.h"
#include "policies/groupings.hpp"

namespace gs::hotspot {

// No valid plan has a lower Imbalance(problem, plan); a plan need not reach it. It is at least 1,
// and does not depend on the current placement, the budget, the effort or the seed.
double LowerBound(const gs_layer_problem& problem);

// The same for the plans that deal the groups in one way.
struct BoundedGrouping {
  double bound = 0;
  Grouping grouping;

  auto operator<=>(const BoundedGrouping&) const = default;
};

// The least bound comes first.
std::vector<BoundedGrouping> BoundGroupings(const Layer& layer, std::vector<Grouping> groupings);

}  // namespace gs::hotspot
