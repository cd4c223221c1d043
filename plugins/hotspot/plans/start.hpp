// The placement that `plan` starts from.
#pragma once

#include <string>

#include "plans/planner.hpp"
#include "plans/workloads.hpp"

namespace gs::hotspot {

struct Start {
  Placement placement;
  std::string origin;  // The path of a file, "stored" or "contiguous".
};

// The option from; else a placement that was imported with the load; else the contiguous one.
Start FindStart(const StepCall& call, const Workloads& workloads, const PlanRequest& request);

// Gives the start the rows, layer numbers and shared-expert ranks that the plan inherits.
void AlignStart(const StepCall& call, const LoadShape& shape, Placement& start);

}  // namespace gs::hotspot
