// Arranges one layer's plan so that it differs little from the current placement.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gearshift/placement_policy.h"

namespace gs::hotspot {

// Renumbers the nodes, and the ranks within each, so that the fewest experts move. That changes
// the balance only where the dispatch rule looks at the numbers.
std::vector<int32_t> RenumberRanks(const gs_layer_problem& problem, std::span<const int32_t> plan);

// Orders each rank's slots so that an expert that stays on the rank stays in its slot.
std::vector<int32_t> KeepSlots(const gs_layer_problem& problem, std::span<const int32_t> plan);

}  // namespace gs::hotspot
