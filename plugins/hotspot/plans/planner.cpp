#include "plans/planner.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plans/chance.hpp"
#include "plans/layer_loads.hpp"
#include "plans/layer_threads.hpp"
#include "plans/plan_shape.hpp"
#include "plans/policy.hpp"
#include "policies/bounds.hpp"
#include "policies/measures.hpp"
#include "policies/policies.hpp"

namespace gs::hotspot {
namespace {

// Sums taken in another order differ by about this much.
constexpr double kRoundingGain = 1e-12;

// Without a starting point. It borrows from `loads`.
gs_layer_problem ProblemOf(const LayerLoads& loads, const PlanRequest& request) {
  gs_layer_problem problem = loads.Problem(request.ranks, request.slots, request.DispatchOnNodes());
  if (KeepsGroups(request)) {
    problem.node_count = request.nodes;
    problem.group_count = request.groups;
  }
  return problem;
}

// A valid current placement stays unless the policy's plan beats it, which none does below
// `least_to_beat`.
std::vector<int32_t> ImproveLayer(const CheckedPolicy& policy, const gs_layer_problem& problem,
                                  double least_to_beat) {
  std::vector current(problem.current,
                      problem.current + problem.rank_count * problem.slots_per_rank);
  const bool may_not_move = problem.has_move_budget != 0 && problem.max_moves == 0;
  if (const std::string rule = FindBrokenRule(problem, current); !rule.empty()) {
    Require(!may_not_move, "0 moves cannot mend the current placement, in which ", rule);
    return policy.PlanLayer(problem);
  }
  if (policy.is_reference() && !may_not_move) return policy.PlanLayer(problem);
  const double to_beat = Imbalance(problem, current) - kRoundingGain;
  if (may_not_move || least_to_beat >= to_beat) return current;
  std::vector<int32_t> plan = policy.PlanLayer(problem);
  return Imbalance(problem, plan) < to_beat ? plan : current;
}

}  // namespace

size_t Plan::total_moves() const { return std::reduce(moves.begin(), moves.end()); }

double Plan::mean_moves() const {
  return static_cast<double>(total_moves()) / static_cast<double>(moves.size());
}

size_t Plan::most_moves() const { return std::ranges::max(moves); }

Placement StartOf(const Loads& loads, const PlanRequest& request) {
  if (request.current) return *request.current;
  return ContiguousPlacement(loads.layers, loads.experts, request.ranks, request.slots);
}

Plan MakePlan(const Host& host, const Loads& loads, const PlanRequest& request) {
  RequireSound(loads);
  RequirePlannable(loads.layers, loads.experts, request);
  const CheckedPolicy policy(host, request.policy, request.renumbers_ranks);
  const Placement current = StartOf(loads, request);
  const Dispatch dispatch = request.DispatchOnNodes();
  Plan plan{.placement = current, .before = ScorePlacement(loads, current, dispatch)};
  if (KeepsGroups(request)) {
    plan.nodes = request.nodes;
    plan.groups = request.groups;
  } else if (request.nodes > 1 && request.groups > 1) {
    host.Log(GS_LOG_WARNING, request.nodes, " nodes cannot share ", request.groups,
             " groups equally, so the plan is flat");
  }

  // Fitting noise would move most experts, and do worse on the next sample.
  const bool is_noise = request.policy == kDefaultPolicy &&
                        Chance::Of(loads, request.ranks).Explains(plan.before.mean);
  plan.moves.resize(loads.layers);
  std::vector<std::optional<double>> bounds(loads.layers);
  PlanLayersInParallel(host, loads.layers, request.threads, [&](size_t layer) {
    const LayerLoads layer_loads(loads, layer);
    gs_layer_problem problem = ProblemOf(layer_loads, request);
    problem.current_is_in_use = request.current_is_in_use;
    problem.allows_duplicates = request.allows_duplicates && policy.is_reference();
    problem.current = current.Layer(layer).data();
    problem.max_moves = request.max_moves.value_or(0);
    problem.has_move_budget = request.max_moves.has_value();
    problem.effort = request.effort;
    problem.seed = layer;
    problem.cancel_context = const_cast<gs_host*>(host.table());
    problem.is_cancelled = [](void* context) {
      const auto* table = static_cast<const gs_host*>(context);
      return table->is_cancelled(table);
    };

    if (!layer_loads.is_idle()) bounds[layer] = LowerBound(problem);
    const double least_to_beat = is_noise ? INFINITY : bounds[layer].value_or(1);
    const std::vector<int32_t> experts = WithContext(
        [&] { return ImproveLayer(policy, problem, least_to_beat); }, "MoE layer ", layer);
    std::ranges::copy(experts, &plan.placement.experts[layer * experts.size()]);
    plan.moves[layer] = CountMoves(current.Layer(layer), experts, request.ranks);
  });
  plan.after = ScorePlacement(loads, plan.placement, dispatch);
  plan.lower_bound = Score::Of(std::move(bounds));
  return plan;
}

Placement EplbPlacement(const Loads& loads, const PlanRequest& request) {
  Placement placement{loads.layers, request.ranks, request.slots};
  for (size_t layer = 0; layer < loads.layers; ++layer) {
    const LayerLoads layer_loads(loads, layer);
    gs_layer_problem problem = ProblemOf(layer_loads, request);
    problem.allows_duplicates = 1;
    const SlotExperts experts = PlanAsEplb(problem);
    placement.experts.insert(placement.experts.end(), experts.begin(), experts.end());
  }
  return placement;
}

}  // namespace gs::hotspot
