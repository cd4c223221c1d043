// The greedy plan of a flat layer with one load.
#pragma once

#include <vector>

#include "policies/layer.hpp"

namespace gs::hotspot {

// Gives each spare slot to the expert with the most load per replica, up to one on each rank.
std::vector<size_t> CountReplicas(const Layer& layer);

// Deals those replicas, heaviest first, to the lightest ranks that have room.
SlotExperts PackGreedily(const Layer& layer);

}  // namespace gs::hotspot
