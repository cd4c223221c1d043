#include "plans/policy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gearshift/cpp/suggest.hpp"
#include "policies/arrangement.hpp"
#include "policies/measures.hpp"

namespace gs::hotspot {
namespace {

Feature<gs_placement_policy> AcquirePolicy(const Host& host, const std::string& name) {
  constexpr std::string_view kPrefix = "placement_policy.";
  const std::vector<std::string> features = host.FeatureNames(GS_PLACEMENT_POLICY_ID);
  std::vector<std::string_view> names;
  for (const std::string_view feature : features) {
    if (feature.starts_with(kPrefix)) names.push_back(feature.substr(kPrefix.size()));
  }
  if (std::ranges::find(names, name) == names.end()) {
    Fail(GS_NOT_FOUND, fmt::format("there is no policy '{}', only {}{}", name,
                                   fmt::join(names, ", "), DidYouMean(name, names)));
  }
  return host.Acquire<gs_placement_policy>(StrCat(kPrefix, name), "1", GS_PLACEMENT_POLICY_ID);
}

}  // namespace

CheckedPolicy::CheckedPolicy(const Host& host, std::string name, bool renumbers_ranks)
    : name_(std::move(name)),
      renumbers_ranks_(renumbers_ranks),
      feature_(AcquirePolicy(host, name_)) {}

std::vector<int32_t> CheckedPolicy::PlanLayer(const gs_layer_problem& problem) const {
  // No expert has this id, so a slot that the policy skips is noticed.
  std::vector<int32_t> plan(problem.rank_count * problem.slots_per_rank, -1);
  WithContext([&] { Check(feature_->plan(feature_.self, &problem, plan.data())); }, "policy '",
              name_, "'");
  if (const std::string rule = FindBrokenRule(problem, plan); !rule.empty()) {
    Fail(GS_FAILED, "policy '", name_, "' returned an invalid plan: ", rule);
  }
  if (renumbers_ranks_) plan = RenumberRanks(problem, plan);
  plan = KeepSlots(problem, plan);
  const size_t moves = CountMoves({problem.current, plan.size()}, plan, problem.rank_count);
  if (problem.has_move_budget != 0 && moves > problem.max_moves) {
    Fail(GS_FAILED, "policy '", name_, "' made ", moves, " moves, but the budget is ",
         problem.max_moves);
  }
  return plan;
}

}  // namespace gs::hotspot
