// The placement that MindIE makes itself when it has spare slots and no map file: consecutive
// experts on each rank, and then the spares. A spare holds a replica of the rank's first expert,
// but with mix_shared_routing the last one holds the shared expert.
#pragma once

#include <span>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// The shape's ranks divide its experts.
Placement MindieOwnPlacement(const LoadShape& shape, bool has_shared_slot);

// Each token passes the shared expert once and top_k others. A top_k of 0 is unknown.
bool ProvesSharedSlot(const LoadShape& shape, std::span<const double> load, size_t top_k);

// The shared expert's load is about even over the ranks, while a replica's follows its original's.
bool SuggestsSharedSlot(const LoadShape& shape, std::span<const double> load);

}  // namespace gs::hotspot
