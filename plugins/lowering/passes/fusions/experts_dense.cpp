// Finds a mixture that runs every expert on every token, as optimum exports gpt-oss:
//
//   z = tile(x) @ gate_up + up_bias                  [experts, tokens, 2 * inner]
//   all = scatter(zeros, ids, weights)               [tokens, experts]
//   y = sum(transpose(all) * (swiglu(z) @ down + down_bias))
#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/expert_patterns.hpp"
#include "passes/fusions/head_operand.hpp"

namespace gs::lowering {
namespace {

struct StackedProduct {
  ValueId rows;   // [experts, tokens, depth]
  ValueId stack;  // [experts, depth, columns]
  ValueId bias;   // [experts, 1, columns], if there is one.
};

std::optional<StackedProduct> MatchStackedProduct(const Rewriter& graph, ValueId id) {
  ValueId bias = kNoValue;
  for (const auto& [sums, term] : graph.Commuted(id, "Add")) {
    if (graph.value(term).constant) id = sums, bias = term;
  }
  const Node* product = graph.Producer(id, "MatMul");
  if (product == nullptr || !graph.value(product->input(1)).constant) return std::nullopt;
  const gs_shape rows = graph.shape(product->input(0));
  const gs_shape stack = graph.shape(product->input(1));
  if (rows.rank != 3 || stack.rank != 3 || rows.sizes[0] != stack.sizes[0] ||
      (bias != kNoValue && graph.shape(bias) != ops::WithSize(stack, 1, 1))) {
    return std::nullopt;
  }
  return StackedProduct{product->input(0), product->input(1), bias};
}

// The tokens, if the rows are all of them once for each expert.
ValueId BeforeTiling(const Rewriter& graph, ValueId rows) {
  const gs_shape shape = graph.shape(rows);
  const Node* tile = graph.Producer(BeforeViews(graph, rows), "Tile");
  if (tile == nullptr || graph.Sizes(tile->input(1)) != MakeShape({shape.sizes[0], 1})) {
    return kNoValue;
  }
  ValueId tokens = tile->input(0);
  // torch's repeat first gives the tokens enough axes.
  const Node* expand = graph.Producer(tokens, "Expand");
  if (expand != nullptr && graph.Sizes(expand->input(1)) == MakeShape({1, 1})) {
    tokens = expand->input(0);
  }
  return HasRowsOf(graph, tokens, {shape.sizes[2]}) ? tokens : kNoValue;
}

// What a Reshape asks for names sizes that inference cannot, since a run may find them 0.
gs_shape AskedShape(const Rewriter& graph, ValueId id) {
  const gs_shape inferred = graph.shape(id);
  if (const Node* reshape = graph.Producer(id, "Reshape")) {
    return graph.Request(*reshape).value_or(inferred);
  }
  const ValueId source = graph.Operand(id, "Unsqueeze");
  gs_shape shape = graph.shape(source);
  if (source == kNoValue || shape.rank + 1 != inferred.rank ||
      !std::equal(begin(shape), end(shape), begin(inferred))) {
    return inferred;
  }
  shape = AskedShape(graph, source);
  Append(shape, 1);
  return shape;
}

// For two shapes that hold the same tokens, on all axes from `first` but the last. Then the size
// that only a run can tell is the same as well.
bool SplitTokensAlike(const gs_shape& a, size_t first, const gs_shape& b, size_t other_first) {
  if (a.rank <= first || a.rank - first != b.rank - other_first) return false;
  size_t open = 0;
  for (size_t i = 0; first + i + 1 < a.rank; ++i) {
    const auto [size, other] = std::pair(a.sizes[first + i], b.sizes[other_first + i]);
    if (!MayBeEqual(size, other)) return false;
    open += IsSameSize(size, other) ? 0 : 1;
  }
  return open <= 1;
}

// For results of shape [experts, ..., hidden], and weights of shape [experts, ..., 1].
std::optional<Mixture> MatchDense(Rewriter& graph, ValueId results, ValueId weights) {
  const Node* turn = graph.Producer(BeforeViews(graph, weights), "Transpose");
  const Node* scatter = turn != nullptr ? ScatterIntoZeros(graph, turn->input(0), 1) : nullptr;
  if (scatter == nullptr || AxesOfTranspose(*turn, 2) != Axes{1, 0}) return std::nullopt;
  const auto routing = MatchRouting(graph, scatter->input(ops::Indexed::kUpdates));
  const auto down = MatchStackedProduct(graph, BeforeViews(graph, results));
  if (!routing || routing->ids != scatter->input(ops::Indexed::kIndices) || !down) {
    return std::nullopt;
  }
  std::optional<ExpertGate> gate = MatchGate(graph, down->rows);
  const gs_shape stack = graph.shape(down->stack);
  if (!gate) return std::nullopt;
  const auto up = MatchStackedProduct(graph, BeforeSplitting(graph, *gate, stack.sizes[1]));
  const ValueId tokens = up ? BeforeTiling(graph, up->rows) : kNoValue;

  const int64_t experts = stack.sizes[0];
  const auto [wide, thin] = std::pair(AskedShape(graph, results), AskedShape(graph, weights));
  if (!up || tokens == kNoValue || !HasRowsOf(graph, turn->input(0), {experts}) ||
      wide.sizes[0] != experts || SizeFromEnd(wide, 1) != stack.sizes[2] ||
      thin.sizes[0] != experts || SizeFromEnd(thin, 1) != 1 ||
      !SplitTokensAlike(wide, 1, thin, 1)) {
    return std::nullopt;
  }
  return Mixture{tokens,
                 *routing,
                 gate->swiglu,
                 StackTransposed(graph, {&up->stack, 1}, experts),
                 StackTransposed(graph, {&down->stack, 1}, experts),
                 up->bias,
                 down->bias};
}

std::optional<Node> FuseDenseExperts(Rewriter& graph, const Node& root) {
  const ValueId weighted = SummedAlong(graph, root.outputs[0], 0);
  for (const auto& [results, weights] : graph.Commuted(weighted, "Mul")) {
    const std::optional<Mixture> mixture = MatchDense(graph, results, weights);
    const ValueId mixed = mixture ? EmitMixture(graph, *mixture, root) : kNoValue;
    if (mixed == kNoValue) continue;
    if (graph.rank(root.outputs[0]) == 2) return AsRows(mixed);
    if (SplitTokensAlike(AskedShape(graph, results), 1, graph.shape(mixed), 0)) {
      return StandardNode("Identity", {mixed});
    }
  }
  return std::nullopt;
}

const Fusion kDenseExpertsFusion({.name = "experts_dense",
                                  .stage = Stage::kLayers,
                                  .rules = {FuseDenseExperts},
                                  .manner = {.may_leave_accelerator = true}});

}  // namespace
}  // namespace gs::lowering
