// Makes a valid plan of a placement that breaks the rules, with the fewest moves.
#pragma once

#include <span>

#include "policies/groupings.hpp"

namespace gs::hotspot {

// The grouping that takes the fewest moves to reach. If the groups are many and scattered over the
// nodes, it is the best that a limited search finds.
Grouping NearestGrouping(const Layer& layer, std::span<const int32_t> current);

// Leaves a valid placement with this grouping as it is.
SlotExperts Mend(const Layer& layer, std::span<const int32_t> current, const Grouping& grouping);

}  // namespace gs::hotspot
