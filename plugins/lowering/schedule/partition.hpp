// Decides where each node runs: in the dispatcher, on the CPU or on the accelerator.
#pragma once

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Sets on_host for the nodes whose small results derive from shapes and constants alone.
void MarkShapeArithmetic(Graph& graph, const Target& target);

// Moves the nodes that the accelerator claims to its first stream, and adds the copies between the
// two memories. Inputs and outputs stay on the host, apart from the target's device ports.
void Partition(Graph& graph, const Target& target);

}  // namespace gs::lowering
