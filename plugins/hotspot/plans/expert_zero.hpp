// MindIE counts the ranks that are exactly [0] in a file's first layer, and takes all but one for
// shared-expert ranks. So with one slot on each rank, expert 0 can have no replica in that layer.
#pragma once

#include "plans/planner.hpp"

namespace gs::hotspot {

// Gives such slots to the busiest other experts of their node, and brings the plan's figures up to
// date. The request has a current placement.
void KeepExpertZeroSingle(const Loads& loads, const PlanRequest& request, Plan& plan);

}  // namespace gs::hotspot
