// A convolution runs with its channels last, between two transposes. The second is then moved past
// one node after another, until it meets the first of the next convolution and both go.
#pragma once

#include "passes/rewriter.hpp"

namespace gs::lowering {

// The image with its channels last, if the value is the way back from one that a rule has made.
ValueId BeforeWayBack(const Rewriter& graph, ValueId id);

// The value with its channels last, as an image of that rank.
ValueId ToChannelsLast(Rewriter& graph, ValueId id, size_t rank);

// Emits a node that computes root's result with its channels last, and returns the way back.
Node WithChannelsLast(Rewriter& graph, const Node& root, Node node);

// True if the first may be repeated to fill the second.
bool IsStretchedTo(const gs_shape& shape, const gs_shape& larger);

// Root with its channels last, if it reads such a way back and can do without.
std::optional<Node> KeepChannelsLast(Rewriter& graph, const Node& root);

}  // namespace gs::lowering
