// Runs one node at load, on the kernel that a run would use.
#pragma once

#include <vector>

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// The inputs that the node reads are constant or symbolic, and its outputs have static shapes.
// Returns the elements of each output, or nothing if no kernel takes the node as plain data.
std::vector<ConstantPtr> Evaluate(const Graph& graph, const Node& node, const Target& target);

// The same by way of float32, for a node that gives one element of 16 bits. Patterns must see such
// a scalar, although the CPU has no kernel to compute it as it is written.
std::vector<ConstantPtr> EvaluateHalfScalar(const Graph& graph, const Node& node,
                                            const Target& target);

}  // namespace gs::lowering
