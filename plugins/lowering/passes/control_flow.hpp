// If and Loop at load: the types and shapes of their results, and branches that are already
// decided.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// For an If with a constant condition: adds the chosen branch's values to the graph, and returns
// the nodes that replace it.
std::optional<std::vector<Node>> InlineBranch(Graph& graph, const Node& node);

// Optimises the bodies for the node's inputs, and returns its outputs' types and shapes. A body
// that those inputs do not fit becomes one that fails, since a run need not enter it.
std::vector<gs_tensor> InferControlFlow(const Graph& graph, Node& node, const Target& target);

}  // namespace gs::lowering
