// A placement policy: spare slots go to copies of the hottest experts, and then all are dealt to
// the ranks like cards, the heaviest first. placement_policy.h states the rules of a plan.
#include "gearshift/cpp/plugin.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "gearshift/placement_policy.h"

namespace {

struct Expert {
  int32_t id;
  double load;
  size_t copies = 1;

  double share() const { return load / static_cast<double>(copies); }
};

// The problem may hold several workloads; this takes their weighted sum.
std::vector<Expert> ExpertsOf(const gs_layer_problem& problem) {
  std::vector<Expert> experts(problem.expert_count);
  for (size_t id = 0; id < experts.size(); ++id) {
    experts[id].id = static_cast<int32_t>(id);
    for (size_t i = 0; i < problem.load_count; ++i) {
      const double weight = problem.weights != nullptr ? problem.weights[i] : 1;
      experts[id].load += weight * problem.loads[i * experts.size() + id];
    }
  }
  return experts;
}

void Deal(std::span<Expert> experts, size_t rank_count, std::span<int32_t> slots) {
  // No rank may hold an expert twice, so there are at most as many copies as ranks.
  const auto need = [&](const Expert& each) {
    return each.copies < rank_count ? each.share() : -1;
  };
  for (size_t filled = experts.size(); filled < slots.size(); ++filled) {
    ++std::ranges::max_element(experts, {}, need)->copies;
  }

  std::ranges::sort(experts, std::ranges::greater(), &Expert::share);
  const size_t slots_per_rank = slots.size() / rank_count;
  size_t card = 0;
  for (const Expert& expert : experts) {
    for (size_t copy = 0; copy < expert.copies; ++copy, ++card) {
      slots[card % rank_count * slots_per_rank + card / rank_count] = expert.id;
    }
  }
}

// Each node keeps an equal run of consecutive experts, so no group of them is split.
void Plan(const gs_layer_problem& problem, int32_t* out_experts) {
  gs::RequireSupport(problem.has_move_budget == 0, "this policy cannot keep to a budget of moves");
  if (problem.is_cancelled != nullptr && problem.is_cancelled(problem.cancel_context) != 0) {
    gs::Fail(GS_CANCELLED, "planning was stopped");
  }
  std::vector<Expert> experts = ExpertsOf(problem);
  const size_t node_experts = problem.expert_count / problem.node_count;
  const size_t node_ranks = problem.rank_count / problem.node_count;
  const size_t node_slots = node_ranks * problem.slots_per_rank;
  for (size_t node = 0; node < problem.node_count; ++node) {
    Deal({&experts[node * node_experts], node_experts}, node_ranks,
         {out_experts + node * node_slots, node_slots});
  }
}

constexpr gs_placement_policy kPolicy = {
    .struct_size = sizeof(gs_placement_policy),
    .plan = [](void* /*self*/, const gs_layer_problem* problem, int32_t* out_experts) {
      return gs::Guard([&] { Plan(*problem, out_experts); });
    }};

}  // namespace

GS_PLUGIN({"placement_policy.dealer", GS_PLACEMENT_POLICY_ID, &kPolicy})
