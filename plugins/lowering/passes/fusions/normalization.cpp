// Finds LayerNormalization and RMSNormalization, spelled in plain operators.
#include <cstring>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/reductions/reduce.hpp"
#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

constexpr int64_t kLayerNormalizationOpset = 17;
constexpr int64_t kRmsNormalizationOpset = 23;

// Longer rows would cost more in a vector of ones than the fusion saves.
constexpr int64_t kMaxUnscaledRow = 1 << 20;

std::optional<int64_t> OnlyAxis(const Rewriter& graph, const Node& reduction) {
  const IntList listed = DefinitionOf<ops::Reduce>(reduction).listed_axes();
  if (listed.length() == 1) return listed.values()[0];
  if (reduction.input(ops::Reduce::kAxes) == kNoValue) return std::nullopt;
  const Value& axes = graph.value(reduction.input(ops::Reduce::kAxes));
  if (!axes.constant || axes.type != GS_INT64 || ElementCount(axes.shape) != 1) return std::nullopt;
  int64_t axis = 0;
  std::memcpy(&axis, axes.constant->bytes().data(), sizeof(axis));
  return axis;
}

// x, if the value is the mean of x over its last axis, which is kept.
ValueId RowMeanOf(const Rewriter& graph, ValueId id) {
  const Node* mean = graph.Producer(id, "ReduceMean");
  if (mean == nullptr) return kNoValue;
  const size_t rank = graph.rank(mean->input(0));
  const std::optional<int64_t> axis = OnlyAxis(graph, *mean);
  const bool matches = axis && graph.rank(id) == rank && ResolveAxis(*axis, rank) == rank - 1;
  return matches ? mean->input(0) : kNoValue;
}

ValueId SquareOf(const Rewriter& graph, ValueId id) {
  if (const Node* power = graph.Producer(id, "Pow")) {
    return graph.IsScalar(power->input(1), 2) ? power->input(0) : kNoValue;
  }
  const Node* product = graph.Producer(id, "Mul");
  return product != nullptr && product->input(0) == product->input(1) ? product->input(0)
                                                                      : kNoValue;
}

// x, if the value is x - mean(x).
ValueId CentredOf(const Rewriter& graph, ValueId id) {
  const Node* difference = graph.Producer(graph.BeforeWidening(id), "Sub");
  const bool matches =
      difference != nullptr && RowMeanOf(graph, difference->input(1)) == difference->input(0);
  return matches ? difference->input(0) : kNoValue;
}

// The numerator and denominator, however the division is spelled.
std::array<ValueId, 2> QuotientOf(const Rewriter& graph, ValueId id) {
  if (const Node* quotient = graph.Producer(id, "Div")) {
    return {quotient->input(0), quotient->input(1)};
  }
  for (const auto& [numerator, inverse] : graph.Commuted(id, "Mul")) {
    if (const ValueId x = graph.Operand(inverse, "Reciprocal"); x != kNoValue)
      return {numerator, x};
    const Node* quotient = graph.Producer(inverse, "Div");
    if (quotient != nullptr && graph.IsScalar(quotient->input(0), 1)) {
      return {numerator, quotient->input(1)};
    }
  }
  return {kNoValue, kNoValue};
}

struct Normalization {
  ValueId x;
  float epsilon;
  bool centred;
  int64_t row_size;
  ValueId scale = kNoValue;
};

// y / sqrt(mean(y * y) + epsilon), where y is x or x - mean(x).
std::optional<Normalization> MatchUnscaled(const Rewriter& graph, ValueId id) {
  const auto [y, deviation] = QuotientOf(graph, id);
  for (const auto& [variance, term] : graph.Commuted(graph.Operand(deviation, "Sqrt"), "Add")) {
    const std::optional<float> epsilon = graph.Scalar(term);
    const ValueId squared = SquareOf(graph, RowMeanOf(graph, variance));
    if (!epsilon || squared == kNoValue || graph.rank(squared) == 0) continue;
    const int64_t row_size = SizeFromEnd(graph.value(y).shape, 1);
    // Some exporters subtract the mean once for each use.
    const ValueId x = CentredOf(graph, y);
    if (x != kNoValue && x == CentredOf(graph, squared)) return {{x, *epsilon, true, row_size}};
    if (y == squared) return {{y, *epsilon, false, row_size}};
  }
  return std::nullopt;
}

std::optional<Normalization> MatchScaled(Rewriter& graph, ValueId id) {
  for (const auto& [normalized, scale] : graph.Commuted(id, "Mul")) {
    // A model of 16 bits normalises in a wider type and scales in its own type, as the operators
    // do.
    const ValueId exact = graph.BeforeRounding(normalized);
    std::optional<Normalization> match = MatchUnscaled(graph, exact);
    if (!match) continue;
    if (exact != normalized) match->x = graph.BeforeWidening(match->x);
    if (graph.value(match->x).type != graph.value(normalized).type) continue;
    match->scale = graph.AsVector(scale, match->row_size);
    if (match->scale != kNoValue) return match;
  }
  return std::nullopt;
}

Node NormalizationNode(const Normalization& match) {
  Node node{.op = match.centred ? "LayerNormalization" : "RMSNormalization",
            .opset = match.centred ? kLayerNormalizationOpset : kRmsNormalizationOpset,
            .inputs = {match.x, match.scale}};
  node.attributes.SetFloat("epsilon", match.epsilon);
  return node;
}

std::optional<Node> FuseNormalization(Rewriter& graph, const Node& root) {
  const ValueId result = root.outputs[0];
  for (const auto& [scaled, term] : graph.Commuted(result, "Add")) {
    const std::optional<Normalization> match = MatchScaled(graph, scaled);
    if (!match || !match->centred) continue;
    Node node = NormalizationNode(*match);
    node.inputs.push_back(graph.AsVector(term, match->row_size));
    if (node.inputs.back() != kNoValue) return node;
  }
  if (const auto match = MatchScaled(graph, result)) return NormalizationNode(*match);

  std::optional<Normalization> match = MatchUnscaled(graph, result);
  if (!match || match->row_size < 1 || match->row_size > kMaxUnscaledRow) return std::nullopt;
  match->scale = graph.AddFloats(root.name + "/ones", std::vector<float>(match->row_size, 1),
                                 graph.value(result).type);
  return NormalizationNode(*match);
}

const Fusion kNormalizationFusion({.name = "normalization",
                                   .stage = Stage::kSpellings,
                                   .rules = {FuseNormalization},
                                   .manner = {.backward = true}});

}  // namespace
}  // namespace gs::lowering
