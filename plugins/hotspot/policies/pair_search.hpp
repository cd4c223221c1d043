// The search for a flat layer with one load, no budget, and two slots on each rank.
#pragma once

#include "policies/layer.hpp"

namespace gs::hotspot {

// Once the replica counts are chosen, the best plan pairs the heaviest replica with the lightest,
// and so on inwards. So this anneals the counts alone, starting from the greedy ones.
SlotExperts SearchPairs(const Layer& layer, const Allowance& allowance, SearchContext& context);

}  // namespace gs::hotspot
