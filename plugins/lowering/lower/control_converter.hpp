// Converts an If, a Loop or a ByRank into one kernel, with a nested frame for each compiled body.
#pragma once

#include "lower/graph_converter.hpp"

namespace gs::lowering {

struct LoweredControlFlow {
  ValueHolder run;
  std::vector<LoweredValue>
      results;  // For each of the node's outputs; empty if it has a destination.
};

LoweredControlFlow LowerControlFlow(LoweringGlobalData& global, const CompiledNode& node,
                                    const std::vector<LoweredValue>& inputs,
                                    const Destinations& destinations);

}  // namespace gs::lowering
