// Keeps some load from the planner, to learn whether a plan's gain lasts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plans/planner.hpp"
#include "plans/verdict.hpp"
#include "plans/workloads.hpp"

namespace gs::hotspot {

struct LoadSplit {
  std::vector<Workload> planned;
  std::vector<Workload> held;
  std::string description;  // Of what is held, such as "the last 5 of 20 windows".
};

// The value of --hold-out names workloads by file, label or stage. Otherwise it is the share of
// each one's windows, at its end, to hold back; with 0 nothing is held.
LoadSplit SplitAsAsked(const std::vector<Workload>& workloads, const std::string& hold_out);

// Of what GatherLoads gives.
bool HasLoad(const Loads& loads);
ImbalanceChange ChangeOn(const Loads& loads, const Placement& before, const Placement& after);

// A plan flatters itself on the load that it was made from. A quick one, made without the last
// quarter of the windows, shows on that quarter how much of the gain to expect later. Nothing if a
// workload has too few windows, or either part has no load.
std::optional<NamedChange> RunTrial(const Host& host, const std::vector<Workload>& workloads,
                                    const LoadShape& shape, size_t stretches, PlanRequest request,
                                    const Placement& before);

}  // namespace gs::hotspot
