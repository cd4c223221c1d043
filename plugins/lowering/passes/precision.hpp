// The passes that let weights stay narrow in memory, while the arithmetic is in float32.
#pragma once

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Lets products, gathers and experts read the constant behind a Cast from 16 bits or behind a
// DequantizeLinear. It comes before propagation, which would fold those into float32 copies.
// It leaves no dead node.
void KeepWeightsNarrow(Graph& graph, const Target& target);

// After propagation, moves to float32 each node that no kernel claims in float16 or bfloat16, and
// those that read only such nodes' results. Casts stand at the edges. True if it changed the graph,
// which must then be propagated again.
bool WidenHalves(Graph& graph, const Target& target);

// After fusion. Many models are trained in bfloat16 and exported in float32. This sets the
// attribute fits_bfloat16 of each Linear and MoE whose weights would lose nothing in half the bits.
void MarkPaddedWeights(Graph& graph);

}  // namespace gs::lowering
