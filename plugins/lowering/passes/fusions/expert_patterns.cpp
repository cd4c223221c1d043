#include "passes/fusions/expert_patterns.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "gearshift/cpp/halves.hpp"
#include "gearshift/ops/elementwise/activations.hpp"
#include "gearshift/ops/moe/moe.hpp"
#include "gearshift/ops/movement/generators.hpp"
#include "gearshift/ops/movement/scatter.hpp"
#include "gearshift/ops/movement/slice.hpp"
#include "gearshift/ops/reductions/reduce.hpp"
#include "gearshift/ops/types.hpp"
#include "passes/fusions/halves.hpp"

namespace gs::lowering {
namespace {

constexpr float kUnlimited = std::numeric_limits<float>::infinity();

ValueId BeforeView(const Rewriter& graph, ValueId id) {
  for (const char* op : {"Reshape", "Unsqueeze", "Squeeze", "Flatten"}) {
    if (const ValueId source = graph.Operand(id, op); source != kNoValue) return source;
  }
  return kNoValue;
}

std::optional<float> FloatAt(gs_type type, const void* element) {
  float wide = 0;
  uint16_t narrow = 0;
  if (type == GS_FLOAT32) std::memcpy(&wide, element, sizeof(wide));
  if (IsHalf(type)) std::memcpy(&narrow, element, sizeof(narrow));
  if (type == GS_FLOAT16) return FromFloat16(narrow);
  if (type == GS_BFLOAT16) return FromBfloat16(narrow);
  return type == GS_FLOAT32 ? std::optional(wide) : std::nullopt;
}

struct Clipped {
  ValueId x;
  float least = -kUnlimited;
  float most = kUnlimited;
};

// The value itself, with no bounds, if no Clip or Min with constants computes it.
Clipped BeforeClipping(const Rewriter& graph, ValueId id) {
  const Node* min = graph.Producer(id, "Min");
  if (min != nullptr && min->inputs.size() == 2) {
    const std::optional<float> most = graph.Scalar(min->input(1));
    return most ? Clipped{.x = min->input(0), .most = *most} : Clipped{id};
  }
  const Node* clip = graph.Producer(id, "Clip");
  if (clip == nullptr || !DefinitionOf<ops::Clip>(*clip).bounds_are_inputs) return {id};
  const auto bound = [&](size_t input, float absent) {
    return clip->input(input) == kNoValue ? absent : graph.Scalar(clip->input(input));
  };
  const std::optional<float> least = bound(ops::Clip::kMin, -kUnlimited);
  const std::optional<float> most = bound(ops::Clip::kMax, kUnlimited);
  return least && most ? Clipped{clip->input(0), *least, *most} : Clipped{id};
}

// For gate * Sigmoid(alpha * gate) * factor.
std::optional<ExpertGate> MatchLimits(const Rewriter& graph, ValueId gate, float alpha,
                                      ValueId factor) {
  ValueId up = factor;
  float beta = 0;
  for (const auto& [x, term] : graph.Commuted(factor, "Add")) {
    if (const std::optional<float> scalar = graph.Scalar(term)) up = x, beta = *scalar;
  }
  const Clipped g = BeforeClipping(graph, gate);
  const Clipped u = BeforeClipping(graph, up);
  if (g.least != -kUnlimited || u.most != g.most || u.least != -g.most) return std::nullopt;
  return ExpertGate{g.x, u.x, {.alpha = alpha, .beta = beta, .limit = g.most}};
}

// True if the value has every other element of z's last axis, from `first` on.
bool AlternatesIn(const Rewriter& graph, ValueId id, int64_t first, ValueId z) {
  // With one start it cuts one axis, and the sizes show which.
  const Node* slice = graph.Producer(id, "Slice");
  return slice != nullptr && slice->input(0) == z &&
         2 * SizeFromEnd(graph.shape(id), 1) == SizeFromEnd(graph.shape(z), 1) &&
         graph.Integer(slice->input(ops::Slice::kStarts)) == first &&
         graph.Integer(slice->input(ops::Slice::kSteps)) == 2;
}

template <typename Element>
void TransposeMatrix(const std::byte* source, size_t rows, size_t columns, std::byte* target) {
  constexpr size_t kTile = 32;
  const auto* from = reinterpret_cast<const Element*>(source);
  auto* to = reinterpret_cast<Element*>(target);
  for (size_t top = 0; top < rows; top += kTile) {
    const size_t bottom = std::min(top + kTile, rows);
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = top; row < bottom; ++row) {
        to[column * rows + row] = from[row * columns + column];
      }
    }
  }
}

// The tokens as they were before they were flattened, since recording tells a batch that decodes
// from a prompt by the sequence axis.
ValueId EarliestTokens(const Rewriter& graph, ValueId id, int64_t hidden) {
  ValueId earliest = kNoValue;
  for (; id != kNoValue; id = BeforeView(graph, id)) {
    const gs_shape shape = graph.shape(id);
    if ((shape.rank == 2 || shape.rank == 3) && SizeFromEnd(shape, 1) == hidden) earliest = id;
  }
  return earliest;
}

// Logits with which the router takes the experts that the graph has chosen.
ValueId OnlyOfChosen(Rewriter& graph, ValueId logits, ValueId ids) {
  const ValueId least = graph.AddFloats("least", {-kUnlimited}, graph.value(logits).type);
  Node chosen = StandardNode("GatherElements", {logits, ids});
  chosen.attributes.SetInt("axis", 1);
  Node masked = StandardNode("ScatterElements", {graph.Emit(StandardNode("Min", {logits, least})),
                                                 ids, graph.Emit(std::move(chosen))});
  masked.attributes.SetInt("axis", 1);
  return graph.Emit(std::move(masked));
}

ValueId ConstantShaped(Rewriter& graph, ValueId id, const gs_shape& shape, gs_type type) {
  if (id == kNoValue) return kNoValue;
  Value view = graph.value(id);
  view.shape = shape;
  return graph.As(type, graph.AddConstant(std::move(view)));
}

void Describe(const ops::Router& router, const ops::Swiglu& swiglu, Attributes& attributes) {
  attributes.SetInt("normalize_routing_weights", router.normalizes ? 1 : 0)
      .SetInt("ties_to_lower_index", 1)
      .SetString("activation_type", "swiglu")
      .SetInt("swiglu_fusion", swiglu.in_halves ? 2 : 1);
  // Only those that differ from the defaults, since a kernel may know none of them.
  if (router.score == ops::Router::Score::kSigmoid) attributes.SetString("score", "sigmoid");
  if (router.groups > 1) {
    attributes.SetInt("groups", router.groups).SetInt("kept_groups", router.kept_groups);
  }
  if (router.scale != 1) attributes.SetFloat("scale", router.scale);
  if (swiglu.alpha != 1) attributes.SetFloat("activation_alpha", swiglu.alpha);
  if (swiglu.beta != 0) attributes.SetFloat("activation_beta", swiglu.beta);
  if (swiglu.limit != kUnlimited) attributes.SetFloat("swiglu_limit", swiglu.limit);
}

}  // namespace

ValueId BeforeViews(const Rewriter& graph, ValueId id) {
  while (BeforeView(graph, id) != kNoValue) id = BeforeView(graph, id);
  return id;
}

bool HasRowsOf(const Rewriter& graph, ValueId id, std::initializer_list<int64_t> sizes) {
  const gs_shape shape = graph.shape(id);
  return shape.rank > 0 &&
         std::equal(begin(shape) + 1, end(shape), sizes.begin(), sizes.end(), IsSameSize);
}

ValueId SummedAlong(const Rewriter& graph, ValueId id, size_t axis) {
  const Node* sum = graph.Producer(id, "ReduceSum");
  if (sum == nullptr) return kNoValue;
  const IntList listed = DefinitionOf<ops::Reduce>(*sum).listed_axes();
  const std::optional<int64_t> given =
      listed.length() == 1 ? listed.values()[0] : graph.Integer(sum->input(ops::Reduce::kAxes));
  return given && ResolveAxis(*given, graph.rank(sum->input(0))) == axis ? sum->input(0) : kNoValue;
}

std::optional<float> FillOf(const Rewriter& graph, ValueId id) {
  if (const Node* fill = graph.Producer(id, "ConstantOfShape")) {
    const auto op = DefinitionOf<ops::ConstantOfShape>(*fill);
    return FloatAt(op.type, &op.element);
  }
  if (graph.Producer(id, "Expand") != nullptr) id = graph.Operand(id, "Expand");
  if (id == kNoValue || !graph.value(id).constant) return std::nullopt;
  const Value& value = graph.value(id);
  const Bytes bytes = value.constant->bytes();
  if (bytes.empty()) return std::nullopt;
  const Bytes shifted = bytes.subspan(ElementBytes(value.type));
  const bool is_even = std::equal(shifted.begin(), shifted.end(), bytes.begin());
  return is_even ? FloatAt(value.type, bytes.data()) : std::nullopt;
}

const Node* ScatterIntoZeros(const Rewriter& graph, ValueId id, size_t axis) {
  const Node* scatter = graph.Producer(id, "ScatterElements");
  if (scatter == nullptr || graph.rank(id) != 2) return nullptr;
  const auto op = DefinitionOf<ops::ScatterElements>(*scatter);
  const bool matches = op.merge == ops::Merge::kReplace && ResolveAxis(op.axis, 2) == axis &&
                       FillOf(graph, scatter->input(0)) == 0.0F;
  return matches ? scatter : nullptr;
}

std::optional<ExpertGate> MatchGate(const Rewriter& graph, ValueId id) {
  const ValueId gated = BeforeViews(graph, id);
  if (const Node* fused = graph.Producer(gated, "GatedSilu", kFusedDomain)) {
    return MatchLimits(graph, fused->input(0), 1, fused->input(1));
  }
  for (const auto& [swish, factor] : graph.Commuted(gated, "Mul")) {
    for (const auto& [gate, sigmoid] : graph.Commuted(swish, "Mul")) {
      const ValueId argument = graph.Operand(sigmoid, "Sigmoid");
      if (argument == gate) return MatchLimits(graph, gate, 1, factor);
      const auto scaled = graph.Scaled(argument);
      if (scaled && scaled->first == gate) return MatchLimits(graph, gate, scaled->second, factor);
    }
  }
  return std::nullopt;
}

ValueId BeforeSplitting(const Rewriter& graph, ExpertGate& gate, int64_t inner) {
  for (const char* op : {"Split", "Slice"}) {
    const ValueId z = graph.Operand(gate.gate, op);
    if (z == kNoValue || SizeFromEnd(graph.shape(z), 1) != 2 * inner) continue;
    gate.swiglu.in_halves =
        IsHalfOf(graph, gate.gate, Half::kFirst, z) && IsHalfOf(graph, gate.up, Half::kSecond, z);
    if (gate.swiglu.in_halves ||
        (AlternatesIn(graph, gate.gate, 0, z) && AlternatesIn(graph, gate.up, 1, z))) {
      return z;
    }
  }
  return kNoValue;
}

ValueId StackTransposed(Rewriter& graph, std::span<const ValueId> parts, int64_t experts) {
  const Value first = graph.value(parts[0]);
  const auto is_alike = [&](ValueId id) {
    return graph.value(id).type == first.type && graph.shape(id) == first.shape;
  };
  if (!std::ranges::all_of(parts, is_alike) || first.constant->size() == 0 ||
      (first.type != GS_FLOAT32 && !IsHalf(first.type))) {
    return kNoValue;
  }
  const auto rows = static_cast<size_t>(SizeFromEnd(first.shape, 2));
  const auto columns = static_cast<size_t>(SizeFromEnd(first.shape, 1));
  const auto transpose = IsHalf(first.type) ? TransposeMatrix<uint16_t> : TransposeMatrix<float>;
  AlignedBytes matrix(rows * columns * ElementBytes(first.type));
  AlignedBytes stack(parts.size() * first.constant->size());
  std::byte* next = stack.data();
  for (const ValueId part : parts) {
    const Constant& source = *graph.value(part).constant;
    for (size_t offset = 0; offset < source.size(); offset += matrix.size()) {
      source.Read(offset, {matrix.data(), matrix.size()});
      transpose(matrix.data(), rows, columns, next);
      next += matrix.size();
    }
  }
  const auto depth = static_cast<int64_t>(rows);
  const auto elements = static_cast<int64_t>(stack.size() / ElementBytes(first.type));
  return graph.AddConstant({first.name + "/stacked", first.type,
                            MakeShape({experts, elements / experts / depth, depth}),
                            std::make_shared<Constant>(std::move(stack))});
}

ValueId EmitMixture(Rewriter& graph, const Mixture& mixture, const Node& root) {
  const ExpertRouting& routing = mixture.routing;
  if (mixture.up == kNoValue || mixture.down == kNoValue) return kNoValue;
  const gs_shape down = graph.shape(mixture.down);
  const auto [experts, hidden, inner] = std::tuple(down.sizes[0], down.sizes[1], down.sizes[2]);
  const int64_t k = graph.shape(routing.ids).sizes[1];
  const ValueId x = EarliestTokens(graph, mixture.tokens, hidden);
  // A router may know fewer experts than the stacks hold, and MoE would refuse that.
  if (x == kNoValue || k < 1 || !HasRowsOf(graph, routing.logits, {experts}) ||
      graph.shape(mixture.up) != MakeShape({experts, 2 * inner, hidden})) {
    return kNoValue;
  }
  // The kernel does not round the router's weights, which only experts of 16 bits excuse.
  if (IsHalf(routing.precision) && routing.precision != graph.value(mixture.down).type) {
    return kNoValue;
  }

  // Logits that a model of 16 bits computes in float32 are not rounded either.
  const bool is_narrow = IsHalf(graph.value(x).type) && routing.choice_bias == kNoValue;
  const ValueId logits = is_narrow ? graph.BeforeWidening(routing.logits) : routing.logits;
  const gs_type type = graph.value(logits).type;
  if (type != graph.value(x).type && type != GS_FLOAT32) return kNoValue;
  Node moe{
      .domain = "com.microsoft",
      .op = "MoE",
      .opset = 1,
      .inputs = {graph.As(type, x),
                 routing.needs_ids ? OnlyOfChosen(graph, logits, routing.ids) : logits, mixture.up,
                 ConstantShaped(graph, mixture.up_bias, MakeShape({experts, 2 * inner}), type),
                 mixture.down,
                 ConstantShaped(graph, mixture.down_bias, MakeShape({experts, hidden}), type),
                 ConstantShaped(graph, routing.choice_bias, MakeShape({experts}), type)}};
  while (moe.inputs.back() == kNoValue) moe.inputs.pop_back();
  Describe(routing.router, mixture.swiglu, moe.attributes.SetInt("k", k));
  return graph.As(graph.value(root.outputs[0]).type, graph.Emit(std::move(moe)));
}

std::optional<Node> AsRows(ValueId mixed) {
  if (mixed == kNoValue) return std::nullopt;
  Node rows = StandardNode("Flatten", {mixed});
  rows.attributes.SetInt("axis", -1);
  return rows;
}

}  // namespace gs::lowering
