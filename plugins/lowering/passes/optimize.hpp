// The graph passes, in order.
#pragma once

#include "graph/graph.hpp"
#include "graph/refusals.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Infers, folds and fuses for the graph's input shapes, and for the backend that claims each node.
// It can run again once more of the shapes are known. Afterwards each node has a kernel; otherwise
// UNSUPPORTED lists every one that has none, along with the refusals given.
void Optimize(Graph& graph, const Target& target, Refusals refusals = {});

// The same for the body of an If or a Loop, which runs on the CPU.
void OptimizeBody(Graph& graph, const Target& target);

}  // namespace gs::lowering
