// Ways to deal the groups of experts to the nodes.
#pragma once

#include <span>
#include <vector>

#include "policies/layer.hpp"

namespace gs::hotspot {

// Each node's groups, node after node.
using Grouping = std::vector<size_t>;

inline std::span<const size_t> GroupsOn(const Layer& layer, const Grouping& grouping, size_t node) {
  const size_t count = layer.groups / layer.nodes;
  return std::span(grouping).subspan(node * count, count);
}

// All of them, but for the order of the nodes, or nothing if they are too many to look at.
std::vector<Grouping> AllGroupings(const Layer& layer);

// Those that one swap of two groups leads to. If the groups are many, only the swap that evens out
// the nodes' loads most, if any does.
std::vector<Grouping> NeighbouringGroupings(const Layer& layer, const Grouping& grouping);

// Judges groupings by their nodes' total loads, as if each node could be balanced perfectly.
class GroupLoads {
 public:
  explicit GroupLoads(const Layer& layer);

  double Of(size_t group, size_t load) const { return loads_[group * layer_.load_count() + load]; }

  // The heaviest group first, to the lightest node with room.
  Grouping Deal() const;

  // Makes the swap of two groups that helps most. False if none does.
  bool Improve(Grouping& grouping) const;

 private:
  const Layer& layer_;
  std::vector<double> loads_;
};

}  // namespace gs::hotspot
