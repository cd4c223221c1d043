// Plans all layers with a registered policy; see gearshift/planner.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/placement_policy.h"
#include "plans/scoring.hpp"

namespace gs::hotspot {

inline constexpr const char* kDefaultPolicy = "search";

struct PlanRequest {
  size_t ranks = 0;
  size_t slots = 0;  // On each rank.
  size_t nodes = 1;
  size_t groups = 1;
  std::optional<Placement> current;  // The contiguous placement, unless given.
  std::optional<size_t> max_moves;   // In each layer.
  bool current_is_in_use = false;    // So an expert moves only where that pays.
  gs_dispatch_rule dispatch = GS_DISPATCH_EVEN;
  bool allows_duplicates = false;  // The server would take them from a reference policy.
  gs_plan_effort effort = GS_EFFORT_FULL;
  std::string policy = kDefaultPolicy;
  bool renumbers_ranks = false;  // Those of the policy, so that the fewest experts move.
  size_t threads = 0;            // 0 means the CPUs that the process may use.

  Dispatch DispatchOnNodes() const { return {dispatch, nodes}; }
};

struct Plan {
  Placement placement;  // With the shared ranks and the numbering of the request's `current`.
  Score before;
  Score after;
  Score lower_bound;
  std::vector<size_t> moves;  // In each layer.
  size_t nodes = 1;           // Those that hold whole groups: 1 if the plan is flat.
  size_t groups = 1;

  size_t total_moves() const;
  double mean_moves() const;
  size_t most_moves() const;
};

// The request's current placement, or else the contiguous one.
Placement StartOf(const Loads& loads, const PlanRequest& request);

// Names the numbers of a request that cannot be met. Logs its progress when it takes long.
Plan MakePlan(const Host& host, const Loads& loads, const PlanRequest& request);

// What EPLB would do with a request that can be met, duplicates and all.
Placement EplbPlacement(const Loads& loads, const PlanRequest& request);

}  // namespace gs::hotspot
