// State is a value that no node computes, like a constant, but that runs change in place.
#pragma once

#include "graph/graph.hpp"
#include "graph/refusals.hpp"

namespace gs::lowering {

// Replaces each node gearshift.State by the value that it declares.
void DeclareStates(Graph& graph, Refusals& refusals);

}  // namespace gs::lowering
