#include "policies/arrangement.hpp"

#include <algorithm>
#include <utility>

#include "policies/matching.hpp"

namespace gs::hotspot {
namespace {

// How many experts each planned rank has in common with each current one.
GainMatrix CountCommonExperts(const gs_layer_problem& problem, std::span<const int32_t> plan) {
  const size_t slots = problem.slots_per_rank;
  std::vector<std::vector<uint32_t>> holders(problem.expert_count);
  for (size_t slot = 0; slot < plan.size(); ++slot) {
    std::vector<uint32_t>& ranks = holders[problem.current[slot]];
    if (ranks.empty() || ranks.back() != slot / slots) ranks.push_back(slot / slots);
  }
  GainMatrix common(problem.rank_count);
  std::vector<int32_t> tally(problem.rank_count);
  for (size_t rank = 0; rank < problem.rank_count; ++rank) {
    for (const int32_t expert : plan.subspan(rank * slots, slots)) {
      for (const uint32_t holder : holders[expert]) {
        if (tally[holder]++ == 0) common[rank].push_back({holder});
      }
    }
    for (Gain& gain : common[rank]) gain.amount = std::exchange(tally[gain.column], 0);
  }
  return common;
}

// The gains between the ranks of one planned node and those of one current node.
GainMatrix Block(const GainMatrix& gains, size_t size, size_t row_block, size_t column_block) {
  GainMatrix block(size);
  for (size_t row = 0; row < size; ++row) {
    for (const Gain& gain : gains[row_block * size + row]) {
      if (gain.column / size != column_block) continue;
      block[row].push_back({static_cast<uint32_t>(gain.column % size), gain.amount});
    }
  }
  return block;
}

// How many experts could stay if a planned node took a current node's place.
GainMatrix CountCommonExpertsByNode(const GainMatrix& common, size_t nodes) {
  GainMatrix by_node(nodes);
  if (nodes == 1) return by_node;
  for (size_t planned = 0; planned < nodes; ++planned) {
    for (uint32_t current = 0; current < nodes; ++current) {
      const int32_t staying =
          BestMatching(Block(common, common.size() / nodes, planned, current)).total;
      if (staying > 0) by_node[planned].push_back({current, staying});
    }
  }
  return by_node;
}

}  // namespace

std::vector<int32_t> RenumberRanks(const gs_layer_problem& problem, std::span<const int32_t> plan) {
  const size_t slots = problem.slots_per_rank;
  const size_t node_size = problem.rank_count / problem.node_count;
  const GainMatrix common = CountCommonExperts(problem, plan);
  const Matching nodes = BestMatching(CountCommonExpertsByNode(common, problem.node_count));

  std::vector<int32_t> renumbered(plan.size());
  for (size_t node = 0; node < problem.node_count; ++node) {
    const size_t new_node = nodes.column_of_row[node];
    const Matching ranks = BestMatching(Block(common, node_size, node, new_node));
    for (size_t rank = 0; rank < node_size; ++rank) {
      const size_t new_rank = new_node * node_size + ranks.column_of_row[rank];
      std::ranges::copy(plan.subspan((node * node_size + rank) * slots, slots),
                        &renumbered[new_rank * slots]);
    }
  }
  return renumbered;
}

std::vector<int32_t> KeepSlots(const gs_layer_problem& problem, std::span<const int32_t> plan) {
  constexpr int32_t kVacant = -1;
  std::vector<int32_t> arranged(plan.size(), kVacant);
  std::vector<size_t> unplaced(problem.expert_count);
  for (size_t first = 0; first < plan.size(); first += problem.slots_per_rank) {
    const std::span experts = plan.subspan(first, problem.slots_per_rank);
    for (const int32_t expert : experts) ++unplaced[expert];
    const auto place = [&](int32_t expert, size_t slot) {
      if (unplaced[expert] == 0) return;
      --unplaced[expert];
      arranged[slot] = expert;
    };
    const size_t end = first + experts.size();
    for (size_t slot = first; slot < end; ++slot) place(problem.current[slot], slot);
    size_t slot = first;
    for (const int32_t expert : experts) {
      while (slot < end && arranged[slot] != kVacant) ++slot;
      place(expert, slot);
    }
  }
  return arranged;
}

}  // namespace gs::hotspot
