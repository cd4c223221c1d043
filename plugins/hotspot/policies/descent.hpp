// Improves a placement one greedy change at a time, under any loads and any budget.
#pragma once

#include "policies/layout.hpp"
#include "policies/pressure.hpp"

namespace gs::hotspot {

// Relieves the rank under the most pressure by the change that gains most for each move, until
// nothing helps. No expert leaves its node, and `best` is offered each placement on the way.
void Descend(Layout layout, Pressure& pressure, size_t max_moves, const Allowance& allowance,
             SearchContext& context, BestLayout& best);

}  // namespace gs::hotspot
