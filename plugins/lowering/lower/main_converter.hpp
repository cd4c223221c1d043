// Converts one compiled graph into the kernels of one Main, and those it needs on Init.
#pragma once

#include "compile/compiled_graph.hpp"
#include "lower/global_data.hpp"

namespace gs::lowering {

// The current frame is that Main, with its streams split and the graph's results registered.
void ConvertMain(const CompiledGraph& graph, LoweringGlobalData& global);

}  // namespace gs::lowering
