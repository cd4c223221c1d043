// One layer of all the loads, laid out as policies take it.
#pragma once

#include <algorithm>
#include <vector>

#include "plans/scoring.hpp"
#include "policies/measures.hpp"

namespace gs::hotspot {

class LayerLoads {
 public:
  LayerLoads(const Loads& loads, size_t layer) : loads_(loads) {
    for (size_t load = 0; load < loads.count(); ++load) {
      const std::span row = loads.Row(load, layer);
      values_.insert(values_.end(), row.begin(), row.end());
    }
  }

  // A flat problem without a starting point, which borrows from this object.
  gs_layer_problem Problem(size_t ranks, size_t slots, Dispatch dispatch = {}) const {
    return {.struct_size = sizeof(gs_layer_problem),
            .expert_count = loads_.experts,
            .rank_count = ranks,
            .slots_per_rank = slots,
            .node_count = 1,
            .group_count = 1,
            .load_count = loads_.count(),
            .loads = values_.data(),
            .weights = loads_.weights.empty() ? nullptr : loads_.weights.data(),
            .dispatch_node_count = dispatch.nodes,
            .dispatch = dispatch.rule};
  }

  std::vector<double> weights() const { return LoadWeights(Problem(1, loads_.experts)); }
  bool is_idle() const { return std::ranges::max(weights()) == 0; }

 private:
  const Loads& loads_;
  std::vector<double> values_;
};

}  // namespace gs::hotspot
