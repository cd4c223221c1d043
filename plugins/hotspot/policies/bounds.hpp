// What no plan can beat.
#pragma once

#include "gearshift/placement_policy.h"

namespace gs::hotspot {

// No valid plan has a lower Imbalance(problem, plan); a plan need not reach it. It is at least 1,
// and does not depend on the current placement, the budget, the effort or the seed.
double LowerBound(const gs_layer_problem& problem);

}  // namespace gs::hotspot
