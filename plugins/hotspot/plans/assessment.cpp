#include "plans/assessment.hpp"

#include "plans/plan_shape.hpp"

namespace gs::hotspot {
namespace {

Placement PlanForTrial(const Host& host, const Loads& earlier, PlanRequest request) {
  request.effort = GS_EFFORT_QUICK;
  if (!KeepsGroups(request)) request.groups = 1;  // The plan has warned of that already.
  return MakePlan(host, earlier, request).placement;
}

}  // namespace

Assessment Assess(const Host& host, const Loads& loads, const PlanRequest& request,
                  const Placement& before, const Placement& after,
                  const std::optional<Holdback>& holdback) {
  const Dispatch dispatch = request.DispatchOnNodes();
  const auto compare = [&](const Loads& planned_from, const Placement& plan, const Loads& scored) {
    const auto score = [&](const Placement& one) {
      return ScorePlacement(scored, one, dispatch).mean;
    };
    return Imbalances{score(before), score(plan), score(EplbPlacement(planned_from, request))};
  };
  Assessment assessment{compare(loads, after, loads)};
  const Imbalances& seen = assessment.seen;
  const Chance chance = Chance::Of(loads, after.ranks);
  if (holdback) {
    const auto& [name, earlier, later, is_trial] = *holdback;
    const Placement plan = is_trial ? PlanForTrial(host, earlier, request) : after;
    const Imbalances held_out = compare(earlier, plan, later);
    assessment.held_out = {name, held_out, is_trial};
    assessment.verdict =
        JudgeByHeldOut(seen, held_out, ErrorOfGain(earlier, later, plan, dispatch));
  } else {
    assessment.verdict = JudgeBySeen(seen, chance);
  }
  if (before.ranks == after.ranks && chance.Explains(seen.before))
    assessment.verdict = JudgeNoise(seen.before);
  return assessment;
}

}  // namespace gs::hotspot
