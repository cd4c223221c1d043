// Whether a plan is worth the trouble of moving experts.
#pragma once

#include <string>

#include "gearshift/planner.h"
#include "plans/chance.hpp"

namespace gs::hotspot {

// An imbalance under the starting placement, under the plan, and under EPLB's plan of the same
// load.
struct Imbalances {
  double before = 1;
  double after = 1;
  double eplb = 1;

  // The share of its load that the busiest rank sheds.
  double gain() const { return 1 - after / before; }
};

struct Verdict {
  gs_plan_verdict kind = GS_VERDICT_SMALL_GAIN;
  std::string text;  // A sentence for people, which states the rule.

  bool worthwhile() const { return kind == GS_VERDICT_WORTHWHILE; }
};

// For a start whose imbalance chance explains.
Verdict JudgeNoise(double imbalance);

// From the load that the plan was fitted to, with an allowance for its chance.
Verdict JudgeBySeen(const Imbalances& seen, const Chance& chance);

// Also from load that the planner did not see, on which the gain has this standard deviation.
Verdict JudgeByHeldOut(const Imbalances& seen, const Imbalances& held_out, double error);

// From load that was recorded after the change.
Verdict JudgeOutcome(const Imbalances& recorded, double error);

}  // namespace gs::hotspot
