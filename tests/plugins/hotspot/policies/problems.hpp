// Made-up problems for the policies' tests.
#pragma once

#include <optional>
#include <vector>

#include "policies/layer.hpp"

namespace gs::hotspot::test {

using Load = std::vector<double>;

struct Shape {
  size_t ranks = 1;
  size_t slots = 1;
  size_t nodes = 1;
  size_t groups = 1;
};

// Owns what a gs_layer_problem points to.
struct Problem {
  size_t experts = 0;
  Shape shape;
  Load loads;  // One after another.
  gs_plan_effort effort = GS_EFFORT_QUICK;
  std::vector<double> weights;
  SlotExperts current;
  std::optional<size_t> max_moves;
  uint64_t seed = 0;
  gs_dispatch_rule dispatch = GS_DISPATCH_EVEN;
  size_t flat_nodes = 1;  // For the dispatch, if the shape has one node.
  bool current_is_in_use = false;

  size_t slot_count() const { return shape.ranks * shape.slots; }

  gs_layer_problem view() const {
    return {.struct_size = sizeof(gs_layer_problem),
            .expert_count = experts,
            .rank_count = shape.ranks,
            .slots_per_rank = shape.slots,
            .node_count = shape.nodes,
            .group_count = shape.groups,
            .load_count = loads.size() / experts,
            .loads = loads.data(),
            .weights = weights.empty() ? nullptr : weights.data(),
            .current = current.empty() ? nullptr : current.data(),
            .max_moves = max_moves.value_or(0),
            .has_move_budget = max_moves.has_value(),
            .effort = effort,
            .seed = seed,
            .dispatch_node_count = shape.nodes * flat_nodes,
            .dispatch = dispatch,
            .current_is_in_use = current_is_in_use};
  }

  // From the placement that servers use by default.
  void StartContiguous(size_t budget) {
    current.resize(slot_count());
    for (size_t i = 0; i < current.size(); ++i) current[i] = static_cast<int32_t>(i % experts);
    max_moves = budget;
  }
};

// Skewed as routing is: most experts are below the mean, and a few are several times above it.
inline Load SkewedLoad(size_t experts, Random& random) {
  Load load(experts);
  for (double& count : load) {
    count = 1;
    for (int factor = 0; factor < 3; ++factor) count *= static_cast<double>(10 + random.Below(90));
    if (random.OneIn(32)) count *= static_cast<double>(2 + random.Below(4));
  }
  return load;
}

}  // namespace gs::hotspot::test
