#include "policies/groupings.hpp"

#include <algorithm>
#include <utility>

namespace gs::hotspot {
namespace {

constexpr size_t kMaxGroupings = 1000;

// Fills the grouping from `at` on. A node's groups ascend, and its first is the lowest one left.
void ListGroupings(size_t per_node, size_t at, Grouping& grouping, std::vector<Grouping>& all) {
  if (at + per_node >= grouping.size() && at % per_node == 0) {
    all.push_back(grouping);
    return;
  }
  if (at % per_node == 0) {
    ListGroupings(per_node, at + 1, grouping, all);
    return;
  }
  // The groups from `at` on stay sorted.
  for (size_t next = at; next < grouping.size(); ++next) {
    if (grouping[next] < grouping[at - 1]) continue;
    const auto range = std::span(grouping).subspan(at, next + 1 - at);
    std::ranges::rotate(range, range.end() - 1);
    ListGroupings(per_node, at + 1, grouping, all);
    std::ranges::rotate(range, range.begin() + 1);
  }
}

bool HasFewGroupings(size_t groups, size_t per_node) {
  size_t count = 1;
  for (size_t left = groups; left > per_node; left -= per_node) {
    for (size_t i = 1; i < per_node; ++i) {
      count = count * (left - i) / i;
      if (count > kMaxGroupings) return false;
    }
  }
  return true;
}

}  // namespace

std::vector<Grouping> AllGroupings(const Layer& layer) {
  const size_t per_node = layer.groups / layer.nodes;
  if (!HasFewGroupings(layer.groups, per_node)) return {};
  Grouping grouping(layer.groups);
  for (size_t group = 0; group < layer.groups; ++group) grouping[group] = group;
  if (per_node == 1) return {grouping};
  std::vector<Grouping> all;
  ListGroupings(per_node, 0, grouping, all);
  return all;
}

std::vector<Grouping> NeighbouringGroupings(const Layer& layer, const Grouping& grouping) {
  constexpr size_t kFewGroups = 16;
  std::vector<Grouping> neighbours;
  if (layer.groups > kFewGroups) {
    if (!GroupLoads(layer).Improve(neighbours.emplace_back(grouping))) neighbours.clear();
    return neighbours;
  }
  const size_t per_node = layer.groups / layer.nodes;
  for (size_t a = 0; a < layer.groups; ++a) {
    for (size_t b = (a / per_node + 1) * per_node; b < layer.groups; ++b) {
      Grouping& neighbour = neighbours.emplace_back(grouping);
      std::swap(neighbour[a], neighbour[b]);
    }
  }
  return neighbours;
}

GroupLoads::GroupLoads(const Layer& layer)
    : layer_(layer), loads_(layer.groups * layer.load_count()) {
  for (size_t expert = 0; expert < layer.experts; ++expert) {
    for (size_t i = 0; i < layer.load_count(); ++i) {
      loads_[expert / layer.group_size() * layer.load_count() + i] += layer.load(expert, i);
    }
  }
}

Grouping GroupLoads::Deal() const {
  std::vector<std::pair<double, size_t>> heaviest;
  for (size_t group = 0; group < layer_.groups; ++group) {
    double load = 0;
    for (size_t i = 0; i < layer_.load_count(); ++i) load += layer_.weights[i] * Of(group, i);
    heaviest.emplace_back(-load, group);
  }
  std::ranges::sort(heaviest);

  const size_t per_node = layer_.groups / layer_.nodes;
  struct Node {
    double load = 0;
    size_t groups = 0;
  };
  std::vector<Node> nodes(layer_.nodes);
  Grouping grouping(layer_.groups);
  for (const auto& [minus_load, group] : heaviest) {
    const auto node = std::ranges::min_element(
        nodes, {}, [&](const Node& n) { return std::pair(n.groups == per_node, n.load); });
    node->load -= minus_load;
    grouping[(node - nodes.begin()) * per_node + node->groups++] = group;
  }
  return grouping;
}

// The measure is the sum of the nodes' squared loads: a swap that lowers it under one load brings
// two nodes closer, so it never raises the peak.
bool GroupLoads::Improve(Grouping& grouping) const {
  const size_t count = layer_.load_count();
  const size_t per_node = layer_.groups / layer_.nodes;
  std::vector<double> totals(layer_.nodes * count);
  for (size_t at = 0; at < grouping.size(); ++at) {
    for (size_t i = 0; i < count; ++i) totals[at / per_node * count + i] += Of(grouping[at], i);
  }
  double best_gain = kLoadNoise;
  std::pair<size_t, size_t> best;
  for (size_t a = 0; a < grouping.size(); ++a) {
    for (size_t b = (a / per_node + 1) * per_node; b < grouping.size(); ++b) {
      double gain = 0;
      for (size_t i = 0; i < count; ++i) {
        const double gap = totals[a / per_node * count + i] - totals[b / per_node * count + i];
        const double shift = Of(grouping[a], i) - Of(grouping[b], i);
        gain += layer_.weights[i] * shift * (gap - shift);
      }
      if (gain <= best_gain) continue;
      best_gain = gain;
      best = {a, b};
    }
  }
  std::swap(grouping[best.first], grouping[best.second]);
  return best.first != best.second;
}

}  // namespace gs::hotspot
