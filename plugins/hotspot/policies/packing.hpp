// The method of DeepSeek's EPLB, which is also where the search starts.
#pragma once

#include "policies/groupings.hpp"

namespace gs::hotspot {

// In each node of a layer with one load: gives each spare slot to the expert with the most load per
// replica, and then deals the replicas, heaviest first, to the lightest ranks that have room.
// Unless duplicates are allowed, it passes over the ranks that hold the expert already.
SlotExperts PackGreedily(const Layer& layer, const Grouping& grouping,
                         bool allows_duplicates = false);

}  // namespace gs::hotspot
