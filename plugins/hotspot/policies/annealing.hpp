// Simulated annealing, under any loads and any budget.
#pragma once

#include <span>

#include "policies/layout.hpp"

namespace gs::hotspot {

// Improves on `best`, whose moves are counted from `origin`. No expert leaves its node. It can take
// back a move to spend it better, which a descent cannot. At a heat of 1 it soon forgets where it
// started; at a tenth of that it stays near.
void Anneal(const Layer& layer, std::span<const int32_t> origin, size_t max_moves, double heat,
            const Allowance& allowance, SearchContext& context, BestLayout& best);

}  // namespace gs::hotspot
