// Keeps some load from the planner, to learn whether a plan's gain lasts.
#pragma once

#include <optional>
#include <string>
#include <vector>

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

// Holds back the last quarter, if every workload has enough windows for that.
std::optional<LoadSplit> SplitForTrial(const std::vector<Workload>& workloads);

}  // namespace gs::hotspot
