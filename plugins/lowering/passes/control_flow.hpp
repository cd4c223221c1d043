// If and Loop at load: the types and shapes of their results, and branches that are already
// decided.
#pragma once

#include <vector>

#include "graph/graph.hpp"
#include "passes/expansion.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Replaces an If whose condition is known by that branch, and a ByRank by its body, whose nodes are
// set aside again if their ranks are still open. False for any other node.
bool InlineDecidedBody(const Expansion& expansion, Node& node);

// Optimises the bodies for the node's inputs, and returns its outputs' forms. A body
// that those inputs do not fit becomes one that fails, since a run need not enter it.
std::vector<Value> InferControlFlow(const Graph& graph, Node& node, const Target& target);

}  // namespace gs::lowering
