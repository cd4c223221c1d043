#include "policies/layer.hpp"

#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "policies/measures.hpp"

namespace gs::hotspot {

Layer Layer::From(const gs_layer_problem& problem, size_t most_loads) {
  Layer layer{problem.expert_count,
              problem.rank_count,
              problem.slots_per_rank,
              problem.node_count,
              problem.node_count > 1 ? problem.group_count : 1,
              Dispatch::Of(problem)};
  const auto ranks = static_cast<double>(layer.ranks);
  const std::vector<double> weights = LoadWeights(problem);
  std::vector<size_t> counted;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] > 0) counted.push_back(i);
  }
  if (counted.empty()) {
    layer.weights = {1};
    layer.loads.assign(layer.experts, ranks / static_cast<double>(layer.experts));
    return layer;
  }

  const size_t count = std::min(counted.size(), most_loads);
  const auto merged_into = [&](size_t i) { return i * count / counted.size(); };
  layer.weights.resize(count);
  layer.loads.resize(layer.experts * count);
  for (size_t i = 0; i < counted.size(); ++i) layer.weights[merged_into(i)] += weights[counted[i]];
  for (size_t i = 0; i < counted.size(); ++i) {
    const std::span load(problem.loads + counted[i] * layer.experts, layer.experts);
    const double peak = std::ranges::max(load);  // Dividing by it first keeps the sum finite.
    double total = 0;
    for (const double value : load) total += value / peak;
    const double scale = weights[counted[i]] / layer.weights[merged_into(i)] * ranks / total;
    for (size_t expert = 0; expert < layer.experts; ++expert) {
      layer.loads[expert * count + merged_into(i)] += load[expert] / peak * scale;
    }
  }
  return layer;
}

Layer Layer::Averaged() const {
  Layer mean{experts, ranks, slots, nodes, groups, dispatch, {1}, std::vector<double>(experts)};
  for (size_t expert = 0; expert < experts; ++expert) {
    for (size_t i = 0; i < load_count(); ++i) mean.loads[expert] += weights[i] * load(expert, i);
  }
  return mean;
}

Layer Layer::Node(std::span<const size_t> held_groups) const {
  Layer node{held_groups.size() * group_size(), node_ranks(), slots, 1, 1, dispatch, weights};
  const size_t cells = group_size() * load_count();
  for (const size_t group : held_groups) {
    const auto part = std::span(loads).subspan(group * cells, cells);
    node.loads.insert(node.loads.end(), part.begin(), part.end());
  }
  return node;
}

void SearchContext::ThrowIfCancelled() const {
  if (problem_.is_cancelled != nullptr && problem_.is_cancelled(problem_.cancel_context) != 0) {
    Fail(GS_CANCELLED, "cancelled");
  }
}

}  // namespace gs::hotspot
