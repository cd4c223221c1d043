// Simulated annealing of a layout.
#pragma once

#include "policies/risk.hpp"

namespace gs::hotspot {

// No expert leaves its node. It can take back a move to spend it better, which a descent cannot. A
// heat of 1 is enough where moves are free, and to choose them anew under a budget takes about 20.
void Anneal(Risk risk, double heat, size_t work, SearchContext& context, BestLayout& best);

}  // namespace gs::hotspot
