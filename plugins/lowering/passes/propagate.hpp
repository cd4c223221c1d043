// Shape inference, with the folding of constants and shape arithmetic that it depends on.
#pragma once

#include "graph/graph.hpp"
#include "graph/refusals.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Gives every value its type and shape, with a symbol for each size that only a run can tell.
// Folded nodes are left for RemoveDeadNodes. The outputs of a refused node get no type, and what
// follows from them is only checked for being a known operator.
void Propagate(Graph& graph, const Target& target, Refusals& refusals);

// Only the types and shapes: it leaves weights as they are, and reports no refusal.
void PropagateShapes(Graph& graph, const Target& target);

}  // namespace gs::lowering
