// The fusion rules. gearshift/operator.h defines the operators of our own that they emit.
#pragma once

#include "passes/rewriter.hpp"

namespace gs::lowering {

// LayerNormalization and RMSNormalization, from their spellings in plain operators.
std::optional<Node> FuseNormalization(Rewriter& graph, const Node& root);

// Gelu, from its Erf and Tanh spellings.
std::optional<Node> FuseGelu(Rewriter& graph, const Node& root);

std::optional<Node> FuseGatedSilu(Rewriter& graph, const Node& root);

// com.microsoft.MoE, from experts whose weights are gathered for each token. It reads GatedSilu.
std::optional<Node> FuseExperts(Rewriter& graph, const Node& root);

// Rotary, with the transposes before it.
std::optional<Node> FuseRotary(Rewriter& graph, const Node& root);

// A plain Transpose of the last two axes, where dynamo goes down to rank 3 for it and back up.
std::optional<Node> FuseStackedTranspose(Rewriter& graph, const Node& root);

// Attention, with its mask, its guard against NaN and the transposes around it.
std::optional<Node> FuseAttention(Rewriter& graph, const Node& root);

// Attention that reads grouped keys and values in place of their repeats.
std::optional<Node> FuseRepeatedHeads(Rewriter& graph, const Node& root);

// The Shape of a cache or of its repeats, from its parts. Masks are cut to that length, and could
// not otherwise be made before the Attention that writes the cache.
std::optional<Node> MeasureCacheByParts(Rewriter& graph, const Node& root);

// Attention that also joins the past to the new keys and values.
std::optional<Node> FuseCache(Rewriter& graph, const Node& root);

// ChannelsLastConv with what follows it, and the nodes between two of them in the same layout.
std::optional<Node> FuseConvolution(Rewriter& graph, const Node& root);

// NBitsLinear and IntegerLinear, which FuseLinear then extends.
std::optional<Node> FuseQuantised(Rewriter& graph, const Node& root);

// Linear, from a product with a constant; then its bias, reshape, activation and residual in turn.
std::optional<Node> FuseLinear(Rewriter& graph, const Node& root);

// Linear, from a product with a folded Transpose, whose result then need not be kept.
std::optional<Node> FuseTransposedWeight(Rewriter& graph, const Node& root);

}  // namespace gs::lowering
