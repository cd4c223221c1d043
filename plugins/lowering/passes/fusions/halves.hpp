// Recognises the two halves of a last axis.
#pragma once

#include "gearshift/cpp/broadcast.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {

enum class Half { kFirst, kSecond };

inline bool IsHalfOf(const Rewriter& graph, ValueId id, Half half, ValueId x) {
  const int64_t size = SizeFromEnd(graph.shape(id), 1);
  if (size < 1 || 2 * size != SizeFromEnd(graph.shape(x), 1)) return false;
  if (const Node* split = graph.Producer(id, "Split")) {
    return split->input(0) == x && split->outputs.size() == 2 &&
           split->outputs[half == Half::kFirst ? 0 : 1] == id;
  }
  // With one start it cuts one axis, and the sizes have shown which.
  const Node* slice = graph.Producer(id, "Slice");
  if (slice == nullptr || slice->input(0) != x) return false;
  if (slice->input(4) != kNoValue && graph.Integer(slice->input(4)) != 1) return false;
  const std::optional<int64_t> start = graph.Integer(slice->input(1));
  return half == Half::kFirst ? start == 0 : start == size || start == -size;
}

}  // namespace gs::lowering
