#include "plans/expert_zero.hpp"

#include <algorithm>

#include "policies/measures.hpp"

namespace gs::hotspot {

void KeepExpertZeroSingle(const Loads& loads, const PlanRequest& request, Plan& plan) {
  const std::span ranks = std::span(plan.placement.experts).first(request.ranks);
  if (request.slots != 1 || !request.current || std::ranges::count(ranks, 0) == 1) return;

  const auto share = [&](int32_t expert) {
    double load = 0;
    for (size_t at = expert; at < loads.values.size(); at += loads.layers * loads.experts) {
      load += loads.values[at];
    }
    return expert == 0 ? -1 : load / static_cast<double>(std::ranges::count(ranks, expert));
  };
  const size_t node_size = request.ranks / plan.nodes;
  const auto kept = static_cast<size_t>(std::ranges::find(ranks, 0) - ranks.begin());
  const std::span node = ranks.subspan(kept / node_size * node_size, node_size);
  for (int32_t& expert : ranks.subspan(kept + 1)) {
    if (expert == 0) expert = std::ranges::max(node, {}, share);
  }
  plan.moves[0] = CountMoves(request.current->Layer(0), ranks, request.ranks);
  plan.after = ScorePlacement(loads, plan.placement, request.DispatchOnNodes());
  Require(
      std::ranges::count(ranks, 0) == 1 && plan.moves[0] <= request.max_moves.value_or(SIZE_MAX),
      "MindIE would take the replicas of expert 0 in the first layer for shared-expert ranks, "
      "and no plan within these limits is without them");
}

}  // namespace gs::hotspot
