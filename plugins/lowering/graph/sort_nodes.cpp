#include "graph/sort_nodes.hpp"

#include <algorithm>

#include "support/topological_order.hpp"

namespace gs::lowering {
namespace {

// Each node that could not be ordered has such a predecessor, so walking back ends in a cycle.
size_t FindNodeOnCycle(const std::vector<std::vector<size_t>>& predecessors,
                       const std::vector<size_t>& order) {
  std::vector<bool> ordered(predecessors.size());
  for (const size_t node : order) ordered[node] = true;
  std::vector<bool> seen(predecessors.size());
  size_t node = std::find(ordered.begin(), ordered.end(), false) - ordered.begin();
  while (!seen[node]) {
    seen[node] = true;
    node = *std::ranges::find_if(predecessors[node], [&](size_t other) { return !ordered[other]; });
  }
  return node;
}

}  // namespace

void SortNodes(Graph& graph) {
  const auto predecessors = graph.Predecessors();
  const std::vector<size_t> order = TopologicalOrder(predecessors, [](size_t) { return 0; });
  if (order.size() < graph.nodes.size()) {
    Fail(GS_INVALID_ARGUMENT,
         "the graph has a cycle: ", graph.nodes[FindNodeOnCycle(predecessors, order)],
         " depends on its own output");
  }
  graph.Reorder(order);
}

size_t NumberNodes(Graph& graph, size_t first) {
  for (Node& node : graph.nodes) {
    node.index = first++;
    for (Body& body : node.bodies) first = NumberNodes(body.graph, first);
  }
  return first;
}

}  // namespace gs::lowering
