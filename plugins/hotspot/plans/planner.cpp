#include "plans/planner.hpp"

#include <algorithm>
#include <numeric>

#include "plans/layer_loads.hpp"
#include "plans/layer_threads.hpp"
#include "plans/plan_shape.hpp"
#include "plans/policy.hpp"
#include "policies/bounds.hpp"
#include "policies/measures.hpp"

namespace gs::hotspot {
namespace {

// Sums taken in another order differ by about this much.
constexpr double kRoundingGain = 1e-12;

// A valid current placement stays unless the policy's plan beats it.
std::vector<int32_t> ImproveLayer(const CheckedPolicy& policy, const gs_layer_problem& problem,
                                  double lower_bound) {
  std::vector current(problem.current,
                      problem.current + problem.rank_count * problem.slots_per_rank);
  const bool may_not_move = problem.has_move_budget != 0 && problem.max_moves == 0;
  if (const std::string rule = FindBrokenRule(problem, current); !rule.empty()) {
    Require(!may_not_move, "0 moves cannot mend the current placement, in which ", rule);
    return policy.PlanLayer(problem);
  }
  const double to_beat = Imbalance(problem, current) - kRoundingGain;
  if (may_not_move || lower_bound >= to_beat) return current;
  std::vector<int32_t> plan = policy.PlanLayer(problem);
  return Imbalance(problem, plan) < to_beat ? plan : current;
}

}  // namespace

size_t Plan::total_moves() const { return std::reduce(moves.begin(), moves.end()); }

double Plan::mean_moves() const {
  return static_cast<double>(total_moves()) / static_cast<double>(moves.size());
}

size_t Plan::most_moves() const { return std::ranges::max(moves); }

Plan MakePlan(const Host& host, const Loads& loads, const PlanRequest& request) {
  RequireSound(loads);
  RequirePlannable(loads.layers, loads.experts, request);
  const CheckedPolicy policy(host, request.policy, request.renumbers_ranks);
  const Placement current = request.current ? *request.current
                                            : ContiguousPlacement(loads.layers, loads.experts,
                                                                  request.ranks, request.slots);
  Plan plan{.placement = current, .before = ScorePlacement(loads, current)};
  if (KeepsGroups(request)) {
    plan.nodes = request.nodes;
    plan.groups = request.groups;
  } else if (request.nodes > 1) {
    host.Log(GS_LOG_WARNING, request.nodes, " nodes cannot share ", request.groups,
             " groups equally, so the plan is flat");
  }

  plan.moves.resize(loads.layers);
  std::vector<std::optional<double>> bounds(loads.layers);
  PlanLayersInParallel(host, loads.layers, request.threads, [&](size_t layer) {
    const LayerLoads layer_loads(loads, layer);
    gs_layer_problem problem = layer_loads.Problem(request.ranks, request.slots);
    problem.node_count = plan.nodes;
    problem.group_count = plan.groups;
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
    const std::vector<int32_t> experts =
        WithContext([&] { return ImproveLayer(policy, problem, bounds[layer].value_or(1)); },
                    "MoE layer ", layer);
    std::ranges::copy(experts, &plan.placement.experts[layer * experts.size()]);
    plan.moves[layer] = CountMoves(current.Layer(layer), experts, request.ranks);
  });
  plan.after = ScorePlacement(loads, plan.placement);
  plan.lower_bound = Score::Of(std::move(bounds));
  return plan;
}

}  // namespace gs::hotspot
