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

// A plan flatters itself on the load that it was made from. One that is made from `earlier` shows
// on `later` how much of the gain to expect.
struct Holdback {
  std::string name;  // Of `later`.
  Loads earlier;
  Loads later;
  bool is_trial = true;  // The real plan has seen both, so a quick one stands in for it.
};

// Of the last quarter of the windows. Nothing if a workload has only one, or either part no load.
std::optional<Holdback> HoldBackLatest(const std::vector<Workload>& workloads,
                                       const LoadShape& shape, size_t stretches = kEveryWindow);

// The same for loads that are the windows of one workload, and have weights.
std::optional<Holdback> HoldBackLatest(const Loads& windows);

// Of loads that have weights.
bool HasLoad(const Loads& loads);

}  // namespace gs::hotspot
