// Spreads independent branches over each backend's streams.
#pragma once

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Also sorts the nodes into the order in which they are dispatched. The main stream occupies the
// dispatcher, so whatever can be queued elsewhere comes before it.
void AssignStreams(Graph& graph, const Target& target);

}  // namespace gs::lowering
