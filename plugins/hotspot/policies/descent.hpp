// Improves a layout one greedy change at a time, which spends few moves well.
#pragma once

#include "policies/risk.hpp"

namespace gs::hotspot {

// Relieves the rank that is most at risk by the change that gains most for each move, until none is
// worth its price or the work is done. No expert leaves its node, and `best` is offered each layout
// on the way.
void Descend(Risk risk, size_t work, const SearchContext& context, BestLayout& best);

}  // namespace gs::hotspot
