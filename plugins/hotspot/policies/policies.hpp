// The built-in placement policies. Neither returns a plan that is worse than a valid current
// placement, nor one that differs from it for no gain.
#pragma once

#include "gearshift/placement_policy.h"
#include "policies/layer.hpp"

namespace gs::hotspot {

// Greedy replica counts and heaviest-first packing; under a budget, one greedy change after
// another.
SlotExperts PlanGreedily(const gs_layer_problem& problem);

// Starts from the greedy plan and searches, for as many steps as the effort allows.
SlotExperts PlanBySearch(const gs_layer_problem& problem);

}  // namespace gs::hotspot
