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

SlotParts::SlotParts(std::span<const int32_t> placement, size_t ranks, Dispatch dispatch)
    : placement_(placement), ranks_(ranks), parts_(placement.size()) {
  std::vector<std::vector<size_t>> slots_of(std::ranges::max(placement) + 1);
  for (size_t slot = 0; slot < placement.size(); ++slot) slots_of[placement[slot]].push_back(slot);
  std::vector<size_t> holders;
  std::vector<double> parts;
  for (const std::vector<size_t>& slots : slots_of) {
    if (slots.empty()) continue;
    holders.clear();
    for (const size_t slot : slots) holders.push_back(slot / (placement.size() / ranks));
    parts.resize(slots.size());
    dispatch.Split(holders, ranks, parts);
    for (size_t i = 0; i < slots.size(); ++i) parts_[slots[i]] = parts[i];
  }
}

std::vector<double> SlotParts::RankLoads(std::span<const double> load) const {
  const size_t slots = placement_.size() / ranks_;
  std::vector<double> rank_loads(ranks_);
  for (size_t rank = 0; rank < ranks_; ++rank) {
    for (size_t slot = rank * slots; slot < (rank + 1) * slots; ++slot) {
      rank_loads[rank] += load[placement_[slot]] * parts_[slot];
    }
  }
  return rank_loads;
}

double SlotParts::Imbalance(std::span<const double> load) const {
  const std::vector<double> rank_loads = RankLoads(load);
  const double total = std::accumulate(rank_loads.begin(), rank_loads.end(), 0.0);
  if (total == 0) return 1;
  if (std::isinf(total) && std::isfinite(std::ranges::max(load))) {
    std::vector<double> smaller(load.begin(), load.end());
    for (double& value : smaller) value *= 0x1p-64;
    return Imbalance(smaller);
  }
  return std::max(1.0, std::ranges::max(rank_loads) / total * static_cast<double>(ranks_));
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
  const SlotParts parts(placement, problem.rank_count, Dispatch::Of(problem));
  double mean = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::span load(problem.loads + i * problem.expert_count, problem.expert_count);
    mean += weights[i] * parts.Imbalance(load);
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
    if (holder[expert] == rank && problem.allows_duplicates == 0) {
      return StrCat("rank ", rank, " holds expert ", expert, " twice");
    }
    holder[expert] = rank;
  }
  const auto missing = std::ranges::find(holder, problem.rank_count);
  if (missing != holder.end()) return StrCat("no rank holds expert ", missing - holder.begin());
  return FindSplitGroup(problem, placement);
}

}  // namespace gs::hotspot
