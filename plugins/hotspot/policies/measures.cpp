#include "policies/measures.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

std::string FindSplitGroup(const gs_layer_problem& problem, std::span<const int32_t> placement) {
  const size_t nodes = problem.node_count;
  if (nodes == 1) return "";
  const size_t group_size = problem.expert_count / problem.group_count;
  std::vector<size_t> home(problem.group_count, nodes);
  for (size_t slot = 0; slot < placement.size(); ++slot) {
    const size_t node = slot / (placement.size() / nodes);
    const size_t group = placement[slot] / group_size;
    if (home[group] == nodes) home[group] = node;
    if (home[group] != node) {
      return StrCat("group ", group, " is on both node ", home[group], " and node ", node);
    }
  }
  for (size_t node = 0; node < nodes; ++node) {
    const auto held = static_cast<size_t>(std::ranges::count(home, node));
    if (held != home.size() / nodes) {
      return StrCat("node ", node, " holds ", held, " groups, not ", home.size() / nodes);
    }
  }
  return "";
}

}  // namespace

std::vector<double> RankLoads(std::span<const double> load, std::span<const int32_t> placement,
                              size_t ranks) {
  std::vector<double> replicas(load.size());
  for (const int32_t expert : placement) ++replicas[expert];
  const size_t slots = placement.size() / ranks;
  std::vector<double> rank_loads(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) {
    for (const int32_t expert : placement.subspan(rank * slots, slots)) {
      rank_loads[rank] += load[expert] / replicas[expert];
    }
  }
  return rank_loads;
}

double Imbalance(std::span<const double> load, std::span<const int32_t> placement, size_t ranks) {
  const std::vector<double> rank_loads = RankLoads(load, placement, ranks);
  const double total = std::accumulate(rank_loads.begin(), rank_loads.end(), 0.0);
  if (total == 0) return 1;
  if (std::isinf(total) && std::isfinite(std::ranges::max(load))) {
    std::vector<double> smaller(load.begin(), load.end());
    for (double& value : smaller) value *= 0x1p-64;
    return Imbalance(smaller, placement, ranks);
  }
  return std::max(1.0, std::ranges::max(rank_loads) / total * static_cast<double>(ranks));
}

std::vector<double> LoadWeights(const gs_layer_problem& problem) {
  std::vector<double> weights(problem.load_count);
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::span load(problem.loads + i * problem.expert_count, problem.expert_count);
    if (std::ranges::max(load) > 0) weights[i] = problem.weights ? problem.weights[i] : 1;
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total > 0) {
    for (double& weight : weights) weight /= total;
  }
  return weights;
}

double Imbalance(const gs_layer_problem& problem, std::span<const int32_t> placement) {
  const std::vector<double> weights = LoadWeights(problem);
  double mean = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::span load(problem.loads + i * problem.expert_count, problem.expert_count);
    mean += weights[i] * Imbalance(load, placement, problem.rank_count);
  }
  return std::max(1.0, mean);
}

size_t CountMoves(std::span<const int32_t> from, std::span<const int32_t> to, size_t ranks) {
  const size_t slots = to.size() / ranks;
  // The last rank that was seen to hold each expert.
  std::vector<size_t> holder(std::max(std::ranges::max(from), std::ranges::max(to)) + 1, ranks);
  size_t moves = 0;
  for (size_t rank = 0; rank < ranks; ++rank) {
    for (const int32_t expert : from.subspan(rank * slots, slots)) holder[expert] = rank;
    for (const int32_t expert : to.subspan(rank * slots, slots)) {
      if (holder[expert] != rank) ++moves;
      holder[expert] = rank;
    }
  }
  return moves;
}

std::string FindBrokenRule(const gs_layer_problem& problem, std::span<const int32_t> placement) {
  std::vector<size_t> holder(problem.expert_count, problem.rank_count);
  for (size_t slot = 0; slot < placement.size(); ++slot) {
    const size_t rank = slot / problem.slots_per_rank;
    const int32_t expert = placement[slot];
    if (expert < 0 || static_cast<size_t>(expert) >= holder.size()) {
      return StrCat("rank ", rank, " holds expert ", expert, ", but there are ", holder.size());
    }
    if (holder[expert] == rank) return StrCat("rank ", rank, " holds expert ", expert, " twice");
    holder[expert] = rank;
  }
  const auto missing = std::ranges::find(holder, problem.rank_count);
  if (missing != holder.end()) return StrCat("no rank holds expert ", missing - holder.begin());
  return FindSplitGroup(problem, placement);
}

}  // namespace gs::hotspot
