// Constants of 4 and 2 bits, which a file packs and a tensor does not.
#pragma once

#include "graph/graph.hpp"

namespace gs::lowering {

// Of a constant as TensorReader gives it. Any other type is returned as it is.
Value Unpacked(Value constant);

// DequantizeLinear and GatherBlockQuantized of such integers become gearshift.Dequantize of their
// bytes, so weights stay packed. Any other reader gets a byte for each element.
void ResolvePackedConstants(Graph& graph);

}  // namespace gs::lowering
