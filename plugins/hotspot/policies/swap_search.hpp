// Iterated local search for a flat layer with one load and no budget.
#pragma once

#include "policies/layer.hpp"

namespace gs::hotspot {

// From the greedy plan, swaps experts off the busiest rank until no swap helps. Then it disturbs
// the plan and swaps again, over and over, and undoes the rounds that end worse.
SlotExperts SearchSwaps(const Layer& layer, const Allowance& allowance, SearchContext& context);

}  // namespace gs::hotspot
