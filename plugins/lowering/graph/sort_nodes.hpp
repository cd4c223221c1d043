// Puts producers before their consumers, and numbers the nodes.
#pragma once

#include "graph/graph.hpp"

namespace gs::lowering {

// Keeps an order that is already valid. If there is a cycle, the error names a node on it.
void SortNodes(Graph& graph);

// Sets each node's index, in bodies too, and returns the next free one.
size_t NumberNodes(Graph& graph, size_t first = 0);

}  // namespace gs::lowering
