// Plans all layers with a registered policy; see gearshift/planner.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/placement_policy.h"
#include "plans/scoring.hpp"

namespace gs::hotspot {

struct PlanRequest {
  size_t ranks = 0;
  size_t slots = 0;  // On each rank.
  size_t nodes = 1;
  size_t groups = 1;
  std::optional<Placement> current;  // The contiguous placement, unless given.
  std::optional<size_t> max_moves;   // In each layer.
  gs_plan_effort effort = GS_EFFORT_FULL;
  std::string policy = "search";
  bool renumbers_ranks = false;  // Those of the policy, so that the fewest experts move.
  size_t threads = 0;            // 0 means the CPUs that the process may use.
};

struct Plan {
  Placement placement;  // With the shared ranks and the numbering of the request's `current`.
  Score before;
  Score after;
  Score lower_bound;
  std::vector<size_t> moves;  // In each layer.
  size_t nodes = 1;           // As planned: 1 if the request's do not divide its groups.
  size_t groups = 1;

  size_t total_moves() const;
  double mean_moves() const;
  size_t most_moves() const;
};

// Names the numbers of a request that cannot be met. Logs its progress when it takes long.
Plan MakePlan(const Host& host, const Loads& loads, const PlanRequest& request);

}  // namespace gs::hotspot
