// How good a plan is: on the load that it saw, on load that it did not, and beside EPLB's.
#pragma once

#include <optional>
#include <string>

#include "plans/hold_out.hpp"
#include "plans/planner.hpp"
#include "plans/verdict.hpp"

namespace gs::hotspot {

struct HeldOut {
  std::string name;
  Imbalances imbalances;
  bool is_trial = false;
};

struct Assessment {
  Imbalances seen;
  std::optional<HeldOut> held_out;
  Verdict verdict;

  const Imbalances& headline() const { return held_out ? held_out->imbalances : seen; }
};

// `after` has the request's shape, and its dispatch scores all placements.
Assessment Assess(const Host& host, const Loads& loads, const PlanRequest& request,
                  const Placement& before, const Placement& after,
                  const std::optional<Holdback>& holdback = std::nullopt);

}  // namespace gs::hotspot
