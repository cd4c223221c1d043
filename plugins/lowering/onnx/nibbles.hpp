// Constants of int4 and uint4, which no tensor can hold.
#pragma once

#include "graph/graph.hpp"
#include "graph/refusals.hpp"

namespace gs::lowering {

// DequantizeLinear and GatherBlockQuantized of such a constant become gearshift.Dequantize of its
// bytes. Any other use is refused, so nothing after import sees these types.
void ReadNibblesAsBytes(Graph& graph, Refusals& refusals);

}  // namespace gs::lowering
