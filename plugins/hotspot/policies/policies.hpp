// The built-in placement policies.
#pragma once

#include "gearshift/placement_policy.h"
#include "policies/layer.hpp"

namespace gs::hotspot {

// What DeepSeek's EPLB makes of the loads' mean. It ignores the current placement and the dispatch.
SlotExperts PlanAsEplb(const gs_layer_problem& problem);

// The same packing, for the most promising way to deal the groups; under a budget, one greedy
// change after another.
SlotExperts PlanGreedily(const gs_layer_problem& problem);

// Searches for the least imbalance on later loads, for as many steps as the effort allows.
SlotExperts PlanBySearch(const gs_layer_problem& problem);

}  // namespace gs::hotspot
