#include "policies/bounds.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "policies/measures.hpp"

namespace gs::hotspot {

// An expert has at most one replica on each rank of its node.
double LowerBound(const gs_layer_problem& problem) {
  const std::vector<double> weights = LoadWeights(problem);
  double bound = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    const std::span load(problem.loads + i * problem.expert_count, problem.expert_count);
    const double hottest = std::ranges::max(load) / std::accumulate(load.begin(), load.end(), 0.0);
    bound += weights[i] * std::max(1.0, hottest * static_cast<double>(problem.node_count));
  }
  return std::max(1.0, bound);
}

}  // namespace gs::hotspot
