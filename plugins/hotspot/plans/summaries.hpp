// What `plan` and `score` tell programs and people.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gearshift/cpp/step.hpp"
#include "plans/placement_writer.hpp"
#include "plans/planner.hpp"
#include "plans/verdict.hpp"

namespace gs::hotspot {

struct PlanSummary {
  Plan plan;
  size_t experts = 0;
  std::string start;  // "contiguous", "stored", or the path of a file.
  std::vector<NamedChange> workloads;
  std::optional<NamedChange> held_out;
  bool is_trial = false;  // The held-out figures belong to a quick plan, not to this one.
  const OutputFormat* format = nullptr;
  std::string output;
  bool has_draft_row = false;
  double ms = 0;
};

struct ScoreSummary {
  Placement placement;
  size_t experts = 0;
  Score score;
  Score contiguous;
  std::vector<NamedChange> workloads;  // From the contiguous placement to this one.
};

void ShowPlan(const StepCall& call, const PlanSummary& summary);
void ShowScore(const StepCall& call, const ScoreSummary& summary);

}  // namespace gs::hotspot
