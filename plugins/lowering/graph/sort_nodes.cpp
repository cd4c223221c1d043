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
  const std::vector<size_t> producers = graph.Producers();
  std::vector<std::vector<size_t>> predecessors(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId id : Present(graph.nodes[i].inputs)) {
      if (producers[id] != kNoNode) predecessors[i].push_back(producers[id]);
    }
  }
  const std::vector<size_t> order = TopologicalOrder(predecessors, [](size_t) { return 0; });
  if (order.size() < graph.nodes.size()) {
    Fail(GS_INVALID_ARGUMENT,
         "the graph has a cycle: ", graph.nodes[FindNodeOnCycle(predecessors, order)],
         " depends on its own output");
  }
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const size_t i : order) {
    graph.nodes[i].index = sorted.size();
    sorted.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(sorted);
}

}  // namespace gs::lowering
