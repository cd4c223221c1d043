// What the exports of a mixture of experts share: their views, their router and their gate.
//
// Views keep the order of the elements, so a pattern looks through any number of them, and checks
// the shapes where a node computes something. A model of 16 bits routes and sums in float32.
#pragma once

#include <span>

#include "gearshift/ops/moe/activation.hpp"
#include "gearshift/ops/moe/router.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {

ValueId BeforeViews(const Rewriter& graph, ValueId id);

// True if the value has one axis of any size, and then these.
bool HasRowsOf(const Rewriter& graph, ValueId id, std::initializer_list<int64_t> sizes);

// x, if the value is its sum along this axis alone.
ValueId SummedAlong(const Rewriter& graph, ValueId id, size_t axis);

// The float that each of the value's elements is, whatever its shape.
std::optional<float> FillOf(const Rewriter& graph, ValueId id);

// The ScatterElements that computes the value by writing into zeros, along this axis of a matrix.
const Node* ScatterIntoZeros(const Rewriter& graph, ValueId id, size_t axis);

struct ExpertRouting {
  ValueId logits = kNoValue;  // [tokens, experts]
  ValueId ids = kNoValue;     // [tokens, k]
  ops::Router router;
  ValueId choice_bias = kNoValue;
  bool needs_ids = false;  // The router cannot tell how they were chosen.
  gs_type precision = 0;   // What the weights were rounded to.
};

// For the weights of the chosen experts, or a view of them.
std::optional<ExpertRouting> MatchRouting(const Rewriter& graph, ValueId weights);

struct ExpertGate {
  ValueId gate;
  ValueId up;
  ops::Swiglu swiglu;
};

std::optional<ExpertGate> MatchGate(const Rewriter& graph, ValueId id);

// z, if the gate reads the halves of its last axis, or every other element. Sets `in_halves`.
ValueId BeforeSplitting(const Rewriter& graph, ExpertGate& gate, int64_t inner);

struct Mixture {
  ValueId tokens;  // Any view of them.
  ExpertRouting routing;
  ops::Swiglu swiglu;
  ValueId up;  // A constant [experts, 2 * inner, hidden].
  ValueId down;
  ValueId up_bias = kNoValue;  // A constant that is a view of [experts, 2 * inner].
  ValueId down_bias = kNoValue;
};

// Constants of [matrices, rows, columns] or [rows, columns], each matrix transposed, as one stack.
ValueId StackTransposed(Rewriter& graph, std::span<const ValueId> parts, int64_t experts);

// The MoE node's result, in root's type. It has the shape that the tokens had before they were
// flattened. kNoValue if the parts do not fit each other.
ValueId EmitMixture(Rewriter& graph, const Mixture& mixture, const Node& root);

// A node that gives the value as [tokens, hidden].
std::optional<Node> AsRows(ValueId mixed);

}  // namespace gs::lowering
