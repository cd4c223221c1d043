// Lowers a constant input, or a state, to a tensor that Init exports.
#pragma once

#include "lower/global_data.hpp"

namespace gs::lowering {

// Nodes and gears that read equal bytes in one layout get one holder, and so one packing kernel.
Holder<Tensor> LowerWeight(LoweringGlobalData& global, const CompiledNode& node, size_t input);

// A constant that no kernel has asked for in a form of its own, such as an output of the model.
Holder<Tensor> LowerConstant(LoweringGlobalData& global, const Value& value);

// In the memory of the backend that runs the node.
Holder<Tensor> LowerState(LoweringGlobalData& global, const CompiledNode& node, size_t input);

}  // namespace gs::lowering
