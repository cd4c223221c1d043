// Which shapes of placement can be planned.
#pragma once

#include "gearshift/cpp/step.hpp"
#include "plans/planner.hpp"

namespace gs::hotspot {

// Throws, with the numbers, unless a plan of the request's shape exists and is of a sane size.
void RequirePlannable(size_t layers, size_t experts, const PlanRequest& request);

// The option groups needs the option nodes.
void RequireNodesWithGroups(const StepCall& call);

// Whether the plan keeps groups on nodes. Otherwise it is flat, as EPLB's would be.
inline bool KeepsGroups(const PlanRequest& request) {
  return request.nodes > 1 && request.groups % request.nodes == 0;
}

}  // namespace gs::hotspot
