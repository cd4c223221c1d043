// The passes that let weights stay narrow in memory, while the arithmetic is in float32.
#pragma once

#include "graph/graph.hpp"
#include "passes/placer.hpp"

namespace gs::lowering {

// Lets products, gathers and experts read the constant behind a Cast from 16 bits or behind a
// DequantizeLinear. It comes before propagation, which would fold those into float32 copies.
// It leaves no dead node, and takes none from the accelerator.
void KeepWeightsNarrow(Graph& graph, const Placer& placer);

// After propagation, moves to float32 each node of float16 or bfloat16 that its backend takes only
// so. Casts stand at the edges. True if it changed the graph, which must then be propagated again.
bool WidenHalves(Graph& graph, const Placer& placer);

// After fusion. Many models are trained in bfloat16 and exported in float32. This sets the
// attribute fits_bfloat16 of each Linear and MoE whose weights would lose nothing in half the bits.
void MarkPaddedWeights(Graph& graph);

}  // namespace gs::lowering
