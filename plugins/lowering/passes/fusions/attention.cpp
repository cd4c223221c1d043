// Finds attention in its many spellings: two products with a softmax between them.
#include <cmath>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/attention/fused.hpp"
#include "gearshift/ops/attention/standard.hpp"
#include "gearshift/ops/norms/softmax.hpp"
#include "gearshift/ops/types.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/head_operand.hpp"

namespace gs::lowering {
namespace {

// Adding an ordinary score to a float this low leaves it as it is, so a kernel may add it in place
// of filling it in. Attention's input `visible` tells it what to do about the other scores.
constexpr float kSwampingValue = -1e30F;

// Where(condition, scores, value), or with the last two swapped.
struct Fill {
  ValueId condition;
  bool keeps_where_true;
  float value;
};

struct AttentionMatch {
  HeadOperand query;
  HeadOperand key;
  HeadOperand value;
  float scale = 1;
  ValueId mask = kNoValue;
  std::optional<Fill> fill;
  const char* zeroing = nullptr;  // The attribute that says which rows are zero in place of NaN.
};

// query * key, scaled before or after the product.
std::optional<AttentionMatch> MatchUnmaskedScores(const Rewriter& graph, ValueId id) {
  const size_t rank = graph.rank(id);
  if (graph.readers(id) == 1) id = graph.BeforeWidening(id);
  float scale = 1;
  while (graph.SoleProducer(id, "Mul") != nullptr || graph.SoleProducer(id, "Div") != nullptr) {
    const auto scaled = graph.Scaled(id);
    if (!scaled) return std::nullopt;
    id = scaled->first;
    scale *= scaled->second;
  }
  const Node* product = graph.SoleProducer(id, "MatMul");
  if (product == nullptr) return std::nullopt;
  const auto peeled = [&](size_t input) {
    return PeelOperand(graph, {product->input(input), InOrder(rank)}, Peel::kTransposesAndScales);
  };
  AttentionMatch match{peeled(0), peeled(1)};
  match.scale = scale * match.query.scale * match.key.scale;
  return std::isnormal(match.scale) ? std::optional(match) : std::nullopt;
}

std::optional<AttentionMatch> MatchFilledScores(const Rewriter& graph, ValueId id) {
  const Node* where = graph.SoleProducer(id, "Where");
  if (where == nullptr) return MatchUnmaskedScores(graph, id);
  for (const size_t kept : {1, 2}) {
    const float value = graph.Scalar(where->input(3 - kept)).value_or(0);
    std::optional<AttentionMatch> match = MatchUnmaskedScores(graph, where->input(kept));
    if (match && value <= kSwampingValue) {
      match->fill = {where->input(0), kept == 1, value};
      return match;
    }
  }
  return std::nullopt;
}

std::optional<AttentionMatch> MatchScores(const Rewriter& graph, ValueId id) {
  if (graph.SoleProducer(id, "Add") == nullptr) return MatchFilledScores(graph, id);
  for (const auto& [scores, mask] : graph.Commuted(id, "Add")) {
    if (std::optional<AttentionMatch> match = MatchFilledScores(graph, scores)) {
      match->mask = mask;
      return match;
    }
  }
  return std::nullopt;
}

// The softmax of Where(IsNaN(softmax), 0, softmax), if nothing else reads it.
const Node* GuardedSoftmax(const Rewriter& graph, ValueId id) {
  const Node* guard = graph.SoleProducer(id, "Where");
  if (guard == nullptr || !graph.IsScalar(guard->input(1), 0)) return nullptr;
  const ValueId weights = guard->input(2);
  const Node* test = graph.SoleProducer(guard->input(0), "IsNaN");
  const bool matches = test != nullptr && test->input(0) == weights && graph.readers(weights) == 2;
  return matches ? graph.Producer(weights, "Softmax") : nullptr;
}

// Models of 16 bits go to float32 and back around the softmax, which a kernel does in any case.
ValueId BeforeSoftmaxCasts(const Rewriter& graph, ValueId id, gs_type model_type) {
  while (IsHalf(model_type) && graph.SoleProducer(id, "Cast") != nullptr) {
    const ValueId source = graph.Operand(id, "Cast");
    if (graph.value(source).type != GS_FLOAT32 && graph.value(source).type != model_type) break;
    id = source;
  }
  return id;
}

std::optional<AttentionMatch> MatchProducts(const Rewriter& graph, const Node& product) {
  const gs_type type = graph.value(product.input(0)).type;
  const ValueId weights = BeforeSoftmaxCasts(graph, product.input(0), type);
  const Node* guarded = GuardedSoftmax(graph, weights);
  const Node* softmax = guarded != nullptr ? guarded : graph.SoleProducer(weights, "Softmax");
  if (softmax == nullptr) return std::nullopt;
  const size_t rank = graph.rank(softmax->input(0));
  const int64_t axis = DefinitionOf<ops::Softmax>(*softmax).axis;
  std::optional<AttentionMatch> match =
      MatchScores(graph, BeforeSoftmaxCasts(graph, softmax->input(0), type));
  if (!match || ResolveAxis(axis, rank) != rank - 1) return std::nullopt;
  // A mask of float32 makes torch's older exporter cast the scores and the values to that.
  const bool is_narrow = IsHalf(graph.value(match->query.source).type);
  const ValueId values = is_narrow ? graph.BeforeWidening(product.input(1)) : product.input(1);
  match->value = PeelOperand(graph, {values, InOrder(rank)}, Peel::kTransposes);
  if (guarded != nullptr) match->zeroing = "nan_to_zero";
  return match;
}

// The standard operator, in the uses that ours covers. Ours then takes in the nodes around it.
std::optional<AttentionMatch> MatchStandard(const Rewriter& graph, const Node& node) {
  using enum ops::Attention::Input;
  const auto op = DefinitionOf<ops::Attention>(node);
  const bool is_plain = op.softcap == 0 && !op.causal && op.softmax_type == GS_FLOAT32 &&
                        op.q_heads == 0 && op.kv_heads == 0 && !op.cache.length_first;
  const ValueId mask = node.input(kMask);
  const int64_t head_size = SizeFromEnd(graph.shape(node.input(kQ)), 1);
  const bool may_pad =
      op.mask_may_be_short && mask != kNoValue &&
      !IsSameSize(SizeFromEnd(graph.shape(mask), 1), SizeFromEnd(graph.shape(node.input(kK)), 2));
  if (node.inputs.size() > kPastKey || graph.rank(node.input(kQ)) != kHeadsRank || head_size <= 0 ||
      may_pad || !is_plain) {
    return std::nullopt;
  }
  const auto peeled = [&](size_t input, Axes axes) {
    return PeelOperand(graph, {node.input(input), std::move(axes)}, Peel::kTransposes);
  };
  return AttentionMatch{.query = peeled(kQ, {0, 1, 2, 3}),
                        .key = peeled(kK, {0, 1, 3, 2}),
                        .value = peeled(kV, {0, 1, 2, 3}),
                        .scale = op.scale.value_or(1 / std::sqrt(static_cast<float>(head_size))),
                        .mask = mask,
                        .zeroing = "masked_to_zero"};
}

// One mask that does the work of the fill and the sum. A bool one is a quarter of the bytes.
void SetMask(Rewriter& graph, const AttentionMatch& match, Node& attention) {
  const auto set_bool = [&](ValueId condition, float value) {
    attention.inputs.push_back(condition);
    attention.attributes.SetFloat("mask_value", value);
  };
  if (const auto& fill = match.fill) {
    const ValueId keeps = fill->keeps_where_true
                              ? fill->condition
                              : graph.Emit(StandardNode("Not", {fill->condition}));
    if (match.mask == kNoValue) {
      set_bool(keeps, fill->value);
    } else {
      const gs_type type = graph.value(match.mask).type;
      const ValueId zero = graph.AddFloats("zero", {0}, type);
      const ValueId low = graph.AddFloats("low", {fill->value}, type);
      const ValueId term = graph.Emit(StandardNode("Where", {keeps, zero, low}));
      attention.inputs.push_back(graph.Emit(StandardNode("Add", {term, match.mask})));
    }
    attention.inputs.resize(ops::FusedAttention::kVisible, kNoValue);
    attention.inputs.push_back(keeps);
    return;
  }
  const Node* where = graph.Producer(match.mask, "Where");
  const float value = where != nullptr ? graph.Scalar(where->input(2)).value_or(0) : 0;
  if (value < 0 && graph.IsScalar(where->input(1), 0)) {
    set_bool(where->input(0), value);
  } else {
    attention.inputs.push_back(match.mask);
  }
}

Node OnFirstAxis(std::string op, ValueId input) {
  Node node = StandardNode(std::move(op), {input});
  node.attributes.SetInts("axes", {0});
  return node;
}

// Products of rank 3 hold the batch and the heads on one axis, and get a batch of one.
std::optional<Node> AttentionFor(Rewriter& graph, AttentionMatch match, size_t rank) {
  if (rank != kHeadsRank && rank != kHeadsRank - 1) return std::nullopt;
  for (HeadOperand* operand : {&match.query, &match.key, &match.value}) {
    if (graph.rank(operand->source) != rank || operand->axes.size() != rank) return std::nullopt;
    if (rank == kHeadsRank) continue;
    operand->source = graph.Emit(OnFirstAxis("Unsqueeze", operand->source));
    for (int64_t& axis : operand->axes) ++axis;
    operand->axes.insert(operand->axes.begin(), 0);
  }
  Node attention =
      FusedNode("Attention", {match.query.source, match.key.source, match.value.source});
  attention.attributes.SetFloat("scale", match.scale)
      .SetInts("q_perm", match.query.axes)
      .SetInts("k_perm", match.key.axes)
      .SetInts("v_perm", match.value.axes)
      .SetInts("output_perm", InOrder(kHeadsRank));
  if (match.zeroing != nullptr) attention.attributes.SetInt(match.zeroing, 1);
  SetMask(graph, match, attention);
  return rank == kHeadsRank ? attention : OnFirstAxis("Squeeze", graph.Emit(attention));
}

std::optional<Node> AbsorbTranspose(Rewriter& graph, const Node& transpose) {
  const ValueId read = transpose.input(0);
  const ValueId result = graph.readers(read) == 1 ? graph.BeforeWidening(read) : read;
  const Node* attention = graph.SoleProducer(result, "Attention", kFusedDomain);
  if (attention == nullptr || attention->outputs[0] != result ||
      (result != read && attention->outputs.size() > 1)) {
    return std::nullopt;
  }
  Node fused = *attention;
  fused.attributes.SetInts(
      "output_perm", Compose(AxesOf(DefinitionOf<ops::FusedAttention>(*attention).output_order),
                             AxesOfTranspose(transpose)));
  return result == read ? fused : CastNode(graph.Emit(fused), graph.value(read).type);
}

// With its mask, its guard against NaN and the transposes around it.
std::optional<Node> FuseAttention(Rewriter& graph, const Node& root) {
  if (root.Is("Transpose")) return AbsorbTranspose(graph, root);
  std::optional<AttentionMatch> match;
  if (root.Is("MatMul")) match = MatchProducts(graph, root);
  if (root.Is("Attention")) match = MatchStandard(graph, root);
  if (!match) return std::nullopt;
  const gs_type type = graph.value(root.outputs[0]).type;
  const bool widens = graph.value(match->query.source).type != type;
  std::optional<Node> attention =
      AttentionFor(graph, std::move(*match), graph.rank(root.outputs[0]));
  return attention && widens ? CastNode(graph.Emit(std::move(*attention)), type) : attention;
}

// A plain Transpose of the last two axes, where dynamo goes down to rank 3 for it and back up.
std::optional<Node> FuseStackedTranspose(Rewriter& graph, const Node& root) {
  const Node* transpose = graph.Producer(root.input(0), "Transpose");
  if (!root.Is("Reshape") || transpose == nullptr) return std::nullopt;
  const Node* stack = graph.Producer(transpose->input(0), "Reshape");
  if (stack == nullptr || graph.rank(stack->input(0)) != kHeadsRank) return std::nullopt;
  const std::optional<gs_shape> stacked = graph.Request(*stack);
  gs_shape shape = graph.shape(stack->input(0));
  if (!stacked || stacked->rank != 3 || AxesOfTranspose(*transpose, 3) != Axes{0, 2, 1} ||
      !IsSameSize(stacked->sizes[1], shape.sizes[2]) ||
      !IsSameSize(stacked->sizes[2], shape.sizes[3])) {
    return std::nullopt;
  }
  std::swap(shape.sizes[2], shape.sizes[3]);
  if (!graph.Requests(root, shape)) return std::nullopt;
  Node direct = StandardNode("Transpose", {stack->input(0)});
  direct.attributes.SetInts("perm", {0, 1, 3, 2});
  return direct;
}

const Fusion kAttentionFusion({.name = "attention",
                               .stage = Stage::kAttention,
                               .rules = {FuseStackedTranspose, FuseAttention}});

}  // namespace
}  // namespace gs::lowering
