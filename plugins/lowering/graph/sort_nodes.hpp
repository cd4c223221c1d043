// Puts producers before their consumers, and numbers the nodes.
#pragma once

#include "graph/graph.hpp"

namespace gs::lowering {

// Keeps an order that is already valid. If there is a cycle, the error names a node on it.
void SortNodes(Graph& graph);

}  // namespace gs::lowering
