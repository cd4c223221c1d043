// Finds a mixture of experts that gathers the weights for each choice, as torch exports it:
//
//   weights, ids = route(logits)                  [tokens, k]
//   gate, up = halves(gate_up[ids] @ repeat(x))   [tokens * k, inner]
//   y = sum(weights * (down[ids] @ (SiLU(gate) * up)))
//
// Views keep the order of the elements, so it looks through any number of them, and checks the
// shapes where a node computes something. A model of 16 bits routes and sums in float32.
#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "gearshift/ops/norms/softmax.hpp"
#include "gearshift/ops/reductions/lines.hpp"
#include "gearshift/ops/reductions/reduce.hpp"
#include "gearshift/ops/types.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/gated_silu.hpp"
#include "passes/fusions/halves.hpp"

namespace gs::lowering {
namespace {

constexpr int64_t kSwigluInHalves = 2;

ValueId BeforeView(const Rewriter& graph, ValueId id) {
  for (const char* op : {"Reshape", "Unsqueeze", "Squeeze", "Flatten"}) {
    if (const ValueId source = graph.Operand(id, op); source != kNoValue) return source;
  }
  return kNoValue;
}

ValueId BeforeViews(const Rewriter& graph, ValueId id) {
  while (BeforeView(graph, id) != kNoValue) id = BeforeView(graph, id);
  return id;
}

// True if the value has one axis of any size, and then these.
bool HasRowsOf(const Rewriter& graph, ValueId id, std::initializer_list<int64_t> sizes) {
  const gs_shape shape = graph.shape(id);
  return shape.rank > 0 &&
         std::equal(begin(shape) + 1, end(shape), sizes.begin(), sizes.end(), IsSameSize);
}

// x, if the value is its sum along axis 1 alone.
ValueId SummedAlongSecondAxis(const Rewriter& graph, ValueId id) {
  const Node* sum = graph.Producer(id, "ReduceSum");
  if (sum == nullptr) return kNoValue;
  const IntList listed = DefinitionOf<ops::Reduce>(*sum).listed_axes();
  const std::optional<int64_t> axis =
      listed.length() == 1 ? listed.values()[0] : graph.Integer(sum->input(ops::Reduce::kAxes));
  return axis && ResolveAxis(*axis, graph.rank(sum->input(0))) == 1 ? sum->input(0) : kNoValue;
}

// The producer, if it is this operator and works on each row of a matrix.
template <typename Definition>
const Node* RowWise(const Rewriter& graph, ValueId id, std::string_view op) {
  const Node* node = graph.Producer(id, op);
  if (node == nullptr || graph.rank(node->input(0)) != 2) return nullptr;
  return ResolveAxis(DefinitionOf<Definition>(*node).axis, 2) == 1 ? node : nullptr;
}

struct ExpertRouting {
  ValueId logits;
  ValueId ids;
  bool normalized;
};

// x, if the value is x over the sums of its rows.
ValueId BeforeNormalizing(const Rewriter& graph, ValueId id) {
  const Node* quotient = graph.Producer(id, "Div");
  if (quotient == nullptr || !HasRowsOf(graph, quotient->input(1), {1})) return kNoValue;
  const ValueId summed = SummedAlongSecondAxis(graph, BeforeViews(graph, quotient->input(1)));
  return summed == quotient->input(0) ? summed : kNoValue;
}

// The softmax comes before the choice or after it. One that comes before may be normalised again.
std::optional<ExpertRouting> MatchRouting(const Rewriter& graph, ValueId weights) {
  const Node* late_softmax = RowWise<ops::Softmax>(graph, weights, "Softmax");
  const ValueId raw = late_softmax ? late_softmax->input(0) : BeforeNormalizing(graph, weights);
  const bool normalized = raw != kNoValue;
  const ValueId kept = normalized ? raw : weights;
  const Node* top = RowWise<ops::TopK>(graph, kept, "TopK");
  if (top == nullptr || top->outputs.size() != 2 || top->outputs[0] != kept ||
      !DefinitionOf<ops::TopK>(*top).largest) {
    return std::nullopt;
  }
  const Node* source =
      late_softmax ? top
                   : RowWise<ops::Softmax>(graph, graph.BeforeWidening(top->input(0)), "Softmax");
  if (source == nullptr) return std::nullopt;
  return ExpertRouting{source->input(0), top->outputs[ops::TopK::kPlaces], normalized};
}

struct GatheredProduct {
  ValueId stack;    // [experts, columns, depth]
  ValueId vectors;  // [choices, depth, 1]
};

// stack[ids] @ vectors, for a constant stack.
std::optional<GatheredProduct> MatchGatheredProduct(const Rewriter& graph, ValueId id,
                                                    ValueId ids) {
  const Node* product = graph.Producer(BeforeViews(graph, id), "MatMul");
  if (product == nullptr || graph.rank(product->input(0)) != 3) return std::nullopt;
  const ValueId matrices = graph.BeforeWidening(product->input(0));
  const Node* gather = graph.Producer(matrices, "GatherND");
  if (gather != nullptr && !HasRowsOf(graph, gather->input(ops::Indexed::kIndices), {1}))
    return std::nullopt;
  if (gather == nullptr) gather = graph.Producer(matrices, "Gather");
  if (gather == nullptr || BeforeViews(graph, gather->input(ops::Indexed::kIndices)) != ids)
    return std::nullopt;

  const int64_t axis = gather->Is("Gather") ? DefinitionOf<ops::Gather>(*gather).axis
                                            : DefinitionOf<ops::GatherND>(*gather).batch_axes;
  const ValueId stack = gather->input(0);
  if (axis != 0 || !graph.value(stack).constant || graph.rank(stack) != 3 ||
      !HasRowsOf(graph, product->input(1), {graph.shape(stack).sizes[2], 1})) {
    return std::nullopt;
  }
  return GatheredProduct{stack, product->input(1)};
}

// z, if the value is SiLU of the first half of each of its rows, times the second half.
ValueId BeforeGate(const Rewriter& graph, ValueId id, int64_t inner) {
  const ValueId gated = BeforeViews(graph, id);
  const Node* fused = graph.Producer(gated, "GatedSilu", kFusedDomain);
  const std::optional<std::array<ValueId, 2>> operands =
      fused != nullptr ? std::array{fused->input(0), fused->input(1)}
                       : MatchGatedSilu(graph, gated);
  if (!operands) return kNoValue;
  const auto [gate, up] = *operands;
  for (const char* op : {"Split", "Slice"}) {
    const ValueId z = graph.Operand(gate, op);
    if (HasRowsOf(graph, z, {2 * inner}) && IsHalfOf(graph, gate, Half::kFirst, z) &&
        IsHalfOf(graph, up, Half::kSecond, z)) {
      return z;
    }
  }
  return kNoValue;
}

// The tokens, if the vectors are each of them k times over. `choices` is [tokens, k].
ValueId BeforeRepeating(const Rewriter& graph, ValueId vectors, const gs_shape& choices) {
  const int64_t hidden = graph.shape(vectors).sizes[1];
  const int64_t k = choices.sizes[1];
  const auto has_each_token = [&](ValueId id, std::initializer_list<int64_t> sizes) {
    return HasRowsOf(graph, id, sizes) && IsSameSize(graph.shape(id).sizes[0], choices.sizes[0]);
  };
  const ValueId repeated = BeforeViews(graph, vectors);
  for (const char* op : {"Expand", "Tile"}) {
    const ValueId once = graph.Operand(repeated, op);
    if (has_each_token(once, {1, hidden}) && has_each_token(repeated, {k, hidden})) return once;
  }
  return k == 1 && has_each_token(vectors, {hidden, 1}) ? vectors : kNoValue;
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

// For results of shape [tokens, k, hidden], and weights of shape [tokens, k, 1].
std::optional<Node> MatchMixture(const Rewriter& graph, ValueId results, ValueId weights) {
  const ValueId applied = BeforeViews(graph, graph.BeforeWidening(BeforeViews(graph, weights)));
  const gs_type precision = graph.value(applied).type;
  const ValueId exact = IsHalf(precision) ? graph.Operand(applied, "Cast") : applied;
  const std::optional<ExpertRouting> routing = MatchRouting(graph, exact);
  if (!routing) return std::nullopt;
  const std::optional<GatheredProduct> down =
      MatchGatheredProduct(graph, graph.BeforeWidening(results), routing->ids);
  // The kernel does not round the router's weights, which only experts of 16 bits excuse.
  if (!down || (IsHalf(precision) && precision != graph.value(down->stack).type))
    return std::nullopt;

  const gs_shape choices = graph.shape(routing->ids);
  const int64_t k = choices.sizes[1];
  const int64_t hidden = graph.shape(down->stack).sizes[1];
  const int64_t inner = graph.shape(down->stack).sizes[2];
  const std::optional<GatheredProduct> gate_up =
      MatchGatheredProduct(graph, BeforeGate(graph, down->vectors, inner), routing->ids);
  if (k < 1 || !gate_up || !HasRowsOf(graph, gate_up->stack, {2 * inner, hidden}) ||
      !HasRowsOf(graph, results, {k, hidden}) || !HasRowsOf(graph, weights, {k, 1})) {
    return std::nullopt;
  }
  const ValueId x =
      EarliestTokens(graph, BeforeRepeating(graph, gate_up->vectors, choices), hidden);
  // A router may know fewer experts than the stacks hold, and MoE would refuse that.
  if (x == kNoValue || !HasRowsOf(graph, routing->logits, {graph.shape(down->stack).sizes[0]})) {
    return std::nullopt;
  }

  const ValueId logits =
      IsHalf(graph.value(x).type) ? graph.BeforeWidening(routing->logits) : routing->logits;
  Node moe{.domain = "com.microsoft",
           .op = "MoE",
           .opset = 1,
           .inputs = {x, logits, gate_up->stack, kNoValue, down->stack}};
  moe.attributes.SetInt("k", k)
      .SetInt("normalize_routing_weights", routing->normalized ? 1 : 0)
      .SetInt("ties_to_lower_index", 1)
      .SetString("activation_type", "swiglu")
      .SetInt("swiglu_fusion", kSwigluInHalves);
  return moe;
}

std::optional<Node> FuseExperts(Rewriter& graph, const Node& root) {
  const ValueId weighted = graph.BeforeWidening(SummedAlongSecondAxis(graph, root.outputs[0]));
  for (const auto& [results, weights] : graph.Commuted(weighted, "Mul")) {
    std::optional<Node> moe = MatchMixture(graph, results, weights);
    if (!moe) continue;
    const ValueId mixed = graph.As(graph.value(root.outputs[0]).type, graph.Emit(std::move(*moe)));
    Node rows = StandardNode("Flatten", {mixed});
    rows.attributes.SetInt("axis", -1);
    return rows;
  }
  return std::nullopt;
}

// As it is written, it copies k experts for each token, and its load cannot be recorded.
const Fusion kExpertsFusion({.name = "experts",
                             .stage = Stage::kLayers,
                             .rules = {FuseExperts},
                             .manner = {.may_leave_accelerator = true}});

}  // namespace
}  // namespace gs::lowering
