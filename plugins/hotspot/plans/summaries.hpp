// What `plan`, `score` and `verify` tell programs and people.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "gearshift/cpp/step.hpp"
#include "plans/assessment.hpp"
#include "plans/placement_writer.hpp"

namespace gs::hotspot {

struct NamedChange {
  std::string name;
  Imbalances change;
};

struct PlanSummary {
  Plan plan;
  size_t experts = 0;
  std::string start;  // "contiguous", "stored", or the path of a file.
  std::vector<NamedChange> workloads;
  Assessment assessment;
  Dispatch dispatch;
  const OutputFormat* format = nullptr;
  std::string output;
  bool has_draft_row = false;
  double ms = 0;
};

struct ScoreSummary {
  Placement placement;
  size_t experts = 0;
  Dispatch dispatch;
  Score score;
  Score contiguous;
  std::vector<NamedChange> workloads;  // From the contiguous placement to this one.
};

struct OutcomeSummary {
  Placement placement;
  size_t experts = 0;
  Dispatch dispatch;
  Score by_rule;
  bool is_by_slot = false;
  Imbalances change;  // As recorded if the load is by slot, and otherwise by the rule.
  Verdict verdict;
};

// The imbalances on the load that was seen, with headline and held_out.
nlohmann::ordered_json AssessmentAsJson(const Assessment& assessment);

void ShowPlan(const StepCall& call, const PlanSummary& summary);
void ShowScore(const StepCall& call, const ScoreSummary& summary);
void ShowOutcome(const StepCall& call, const OutcomeSummary& summary);

}  // namespace gs::hotspot
