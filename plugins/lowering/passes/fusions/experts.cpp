// Finds a mixture of experts that gathers the weights for each choice, as dynamo exports it:
//
//   weights, ids = route(logits)                     [tokens, k]
//   z = gate_up[ids] @ repeat(x) + up_bias[ids]      [tokens * k, 2 * inner]
//   y = sum(weights * (down[ids] @ swiglu(z) + down_bias[ids]))
#include "gearshift/ops/movement/gather.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/expert_patterns.hpp"

namespace gs::lowering {
namespace {

// A constant of that rank, if the value is constant[ids] with a row for each choice.
ValueId GatheredConstant(const Rewriter& graph, ValueId id, size_t rank, ValueId ids) {
  if (id == kNoValue || graph.rank(id) != rank) return kNoValue;
  const ValueId rows = graph.BeforeWidening(id);
  const Node* gather = graph.Producer(rows, "GatherND");
  if (gather != nullptr && !HasRowsOf(graph, gather->input(ops::Indexed::kIndices), {1})) {
    return kNoValue;
  }
  if (gather == nullptr) gather = graph.Producer(rows, "Gather");
  if (gather == nullptr || BeforeViews(graph, gather->input(ops::Indexed::kIndices)) != ids) {
    return kNoValue;
  }
  const int64_t axis = gather->Is("Gather") ? DefinitionOf<ops::Gather>(*gather).axis
                                            : DefinitionOf<ops::GatherND>(*gather).batch_axes;
  const ValueId table = gather->input(0);
  return axis == 0 && graph.value(table).constant && graph.rank(table) == rank ? table : kNoValue;
}

struct GatheredProduct {
  // [experts, columns, depth], or if it stands on the right, [experts, depth, columns].
  ValueId Rows(Rewriter& graph) const {
    return is_on_right ? StackTransposed(graph, {&stack, 1}, graph.shape(stack).sizes[0]) : stack;
  }

  ValueId stack;
  bool is_on_right;
  ValueId vectors;
  int64_t columns;
  int64_t depth;
  ValueId bias = kNoValue;
};

std::optional<GatheredProduct> MatchBareProduct(const Rewriter& graph, ValueId id, ValueId ids) {
  const Node* product = graph.Producer(BeforeViews(graph, id), "MatMul");
  if (product == nullptr) return std::nullopt;
  const auto [left, right] = std::pair(product->input(0), product->input(1));
  if (const ValueId stack = GatheredConstant(graph, left, 3, ids); stack != kNoValue) {
    const gs_shape shape = graph.shape(stack);
    if (!HasRowsOf(graph, right, {shape.sizes[2], 1})) return std::nullopt;
    return GatheredProduct{stack, false, right, shape.sizes[1], shape.sizes[2]};
  }
  const ValueId stack = GatheredConstant(graph, right, 3, ids);
  const gs_shape shape = graph.shape(stack);
  if (stack == kNoValue || !HasRowsOf(graph, left, {1, shape.sizes[1]})) return std::nullopt;
  return GatheredProduct{stack, true, left, shape.sizes[2], shape.sizes[1]};
}

std::optional<GatheredProduct> MatchGatheredProduct(const Rewriter& graph, ValueId id,
                                                    ValueId ids) {
  for (const auto& [sums, rows] : graph.Commuted(BeforeViews(graph, id), "Add")) {
    std::optional<GatheredProduct> product = MatchBareProduct(graph, sums, ids);
    if (!product || !HasRowsOf(graph, sums, {product->columns})) continue;
    product->bias = GatheredConstant(graph, rows, 2, ids);
    const int64_t experts = graph.shape(product->stack).sizes[0];
    if (graph.shape(product->bias) == MakeShape({experts, product->columns})) return product;
  }
  return MatchBareProduct(graph, id, ids);
}

// The tokens, if the vectors are each of them k times over. `choices` is [tokens, k].
ValueId BeforeRepeating(const Rewriter& graph, const GatheredProduct& product,
                        const gs_shape& choices) {
  const int64_t hidden = product.depth;
  const int64_t k = choices.sizes[1];
  const auto has_each_token = [&](ValueId id) {
    return IsSameSize(graph.shape(id).sizes[0], choices.sizes[0]);
  };
  const ValueId repeated = BeforeViews(graph, product.vectors);
  for (const char* op : {"Expand", "Tile"}) {
    const ValueId once = graph.Operand(repeated, op);
    if (HasRowsOf(graph, once, {1, hidden}) && has_each_token(once) &&
        HasRowsOf(graph, repeated, {k, hidden}) && has_each_token(repeated)) {
      return once;
    }
  }
  return k == 1 && has_each_token(product.vectors) ? product.vectors : kNoValue;
}

// For results of shape [tokens, k, hidden], and weights of shape [tokens, k, 1].
std::optional<Mixture> MatchGathered(Rewriter& graph, ValueId results, ValueId weights) {
  const std::optional<ExpertRouting> routing = MatchRouting(graph, weights);
  if (!routing) return std::nullopt;
  const auto down = MatchGatheredProduct(graph, graph.BeforeWidening(results), routing->ids);
  if (!down) return std::nullopt;
  std::optional<ExpertGate> gate = MatchGate(graph, down->vectors);
  if (!gate) return std::nullopt;
  const auto up =
      MatchGatheredProduct(graph, BeforeSplitting(graph, *gate, down->depth), routing->ids);

  const gs_shape choices = graph.shape(routing->ids);
  const int64_t k = choices.sizes[1];
  if (!up || !HasRowsOf(graph, results, {k, down->columns}) || !HasRowsOf(graph, weights, {k, 1})) {
    return std::nullopt;
  }
  const ValueId tokens = BeforeRepeating(graph, *up, choices);
  if (tokens == kNoValue) return std::nullopt;
  return Mixture{tokens,   *routing,  gate->swiglu, up->Rows(graph), down->Rows(graph),
                 up->bias, down->bias};
}

std::optional<Node> FuseGatheredExperts(Rewriter& graph, const Node& root) {
  const ValueId weighted = graph.BeforeWidening(SummedAlong(graph, root.outputs[0], 1));
  for (const auto& [results, weights] : graph.Commuted(weighted, "Mul")) {
    if (const std::optional<Mixture> mixture = MatchGathered(graph, results, weights)) {
      return AsRows(EmitMixture(graph, *mixture, root));
    }
  }
  return std::nullopt;
}

// As it is written, it copies k experts for each token, and its load cannot be recorded.
const Fusion kExpertsFusion({.name = "experts",
                             .stage = Stage::kLayers,
                             .rules = {FuseGatheredExperts},
                             .manner = {.may_leave_accelerator = true}});

}  // namespace
}  // namespace gs::lowering
