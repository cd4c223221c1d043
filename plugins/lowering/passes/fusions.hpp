// The fusion rules. gearshift/operator.h defines the operators of our own that they emit.
#pragma once

#include "passes/rewriter.hpp"

namespace gs::lowering {

// LayerNormalization and RMSNormalization, from their spellings in plain operators.
std::optional<Node> FuseNormalization(Rewriter& graph, const Node& root);

// Gelu, from its Erf and Tanh spellings.
std::optional<Node> FuseGelu(Rewriter& graph, const Node& root);

// Attention, with the transposes around it.
std::optional<Node> FuseAttention(Rewriter& graph, const Node& root);

// Linear, from a product with a constant; then its bias, activation and residual in turn.
std::optional<Node> FuseLinear(Rewriter& graph, const Node& root);

}  // namespace gs::lowering
