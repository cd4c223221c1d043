// Linear, from a product with a constant; then its bias, reshape, activation and residual in turn.
#include "gearshift/ops/products/linear.hpp"
#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/elementwise/activations.hpp"
#include "gearshift/ops/movement/transpose.hpp"
#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

std::optional<Node> StartLinear(Rewriter& graph, const Node& product) {
  const ValueId weight = product.input(1);
  if (!graph.value(weight).constant || graph.rank(weight) != 2) return std::nullopt;
  Node linear = FusedNode("Linear", {product.input(0), weight, kNoValue, kNoValue});
  if (product.Is("MatMul")) return linear;

  const auto gemm = DefinitionOf<ops::Gemm>(product);
  if (gemm.transposes_a || gemm.alpha != 1) return std::nullopt;
  linear.attributes.SetInt("transB", gemm.transposes_b ? 1 : 0);
  if (product.input(ops::Gemm::kC) == kNoValue) return linear;
  const int64_t columns = SizeFromEnd(graph.value(product.outputs[0]).shape, 1);
  linear.inputs[kLinearBias] = graph.AsVector(product.input(ops::Gemm::kC), columns);
  if (linear.inputs[kLinearBias] == kNoValue || gemm.beta != 1) return std::nullopt;
  return linear;
}

// The Linear that computes the value for one reader, if the last of its stages is still free.
std::optional<Node> OpenLinear(const Rewriter& graph, ValueId id) {
  for (const char* op : {"Linear", "NarrowLinear", "NBitsLinear", "IntegerLinear"}) {
    const Node* producer = graph.SoleProducer(id, op, kFusedDomain);
    if (producer == nullptr || producer->input(kLinearResidual) != kNoValue) continue;
    Node linear = *producer;
    linear.inputs.resize(std::max<size_t>(linear.inputs.size(), kLinearResidual + 1), kNoValue);
    return linear;
  }
  return std::nullopt;
}

bool HasActivation(const Node& linear) {
  return ops::ReadLinearActivation(AttributeReader(linear)) != ops::LinearActivation::kNone;
}

std::optional<Node> AbsorbSum(Rewriter& graph, const Node& sum) {
  for (const auto& [product, term] : graph.Commuted(sum.outputs[0], "Add")) {
    std::optional<Node> linear = OpenLinear(graph, product);
    if (!linear) continue;
    const bool takes_bias = linear->inputs[kLinearBias] == kNoValue && !HasActivation(*linear);
    const int64_t columns = SizeFromEnd(graph.value(product).shape, 1);
    if (const ValueId bias = takes_bias ? graph.AsVector(term, columns) : kNoValue;
        bias != kNoValue) {
      linear->inputs[kLinearBias] = bias;
    } else {
      linear->inputs[kLinearResidual] = term;
    }
    return linear;
  }
  return std::nullopt;
}

std::optional<Node> AbsorbActivation(const Rewriter& graph, const Node& activation) {
  std::optional<Node> linear = OpenLinear(graph, activation.input(0));
  if (!linear || HasActivation(*linear)) return std::nullopt;
  const bool approximate = DefinitionOf<ops::Gelu>(activation).by_tanh;
  const char* gelu = approximate ? "gelu_tanh" : "gelu";
  linear->attributes.SetString("activation", activation.Is("Relu") ? "relu" : gelu);
  return linear;
}

// Gemm takes only matrices, so exporters flatten its input and restore the axes of its result. A
// Linear that has those axes from the start can go on to absorb what follows.
std::optional<Node> AbsorbReshape(Rewriter& graph, const Node& reshape) {
  std::optional<Node> linear = OpenLinear(graph, reshape.input(0));
  if (!linear || graph.rank(reshape.input(0)) != 2) return std::nullopt;
  const ValueId rows = linear->inputs[kLinearX];
  const int64_t depth = graph.shape(rows).sizes[1];
  const int64_t columns = graph.shape(reshape.input(0)).sizes[1];
  gs_shape shape = graph.shape(reshape.outputs[0]);
  const std::optional<gs_shape> sizes = graph.Sizes(reshape.input(1));
  // A 0 at axis 1 would copy the columns.
  if (shape.rank < 3 || SizeFromEnd(shape, 1) != columns || std::min(depth, columns) < 1 ||
      !sizes || sizes->sizes[1] == 0) {
    return std::nullopt;
  }

  const ValueId whole = graph.Operand(rows, "Reshape");
  if (gs_shape result = graph.shape(whole); result.rank > 0 && SizeFromEnd(result, 1) == depth) {
    result.sizes[result.rank - 1] = columns;
    linear->inputs[kLinearX] = whole;
    if (graph.Requests(reshape, result)) return linear;
  }
  const ValueId leading = graph.Emit(
      StandardNode("Slice", {reshape.input(1), graph.AddIntegers({0}), graph.AddIntegers({-1})}));
  Node joined = StandardNode("Concat", {leading, graph.AddIntegers({depth})});
  joined.attributes.SetInt("axis", 0);
  Node early = reshape;
  early.inputs = {rows, graph.Emit(joined)};
  shape.sizes[shape.rank - 1] = depth;
  linear->inputs[kLinearX] = graph.Emit(early, shape);
  return linear;
}

std::optional<Node> FuseLinear(Rewriter& graph, const Node& root) {
  if (root.Is("MatMul") || root.Is("Gemm")) return StartLinear(graph, root);
  if (root.Is("Add")) return AbsorbSum(graph, root);
  if (root.Is("Reshape")) return AbsorbReshape(graph, root);
  if (root.Is("Relu") || root.Is("Gelu")) return AbsorbActivation(graph, root);
  return std::nullopt;
}

// From a product with a folded Transpose, whose result then need not be kept.
std::optional<Node> FuseTransposedWeight(Rewriter& graph, const Node& root) {
  if (!root.Is("MatMul") && !root.Is("Gemm")) return std::nullopt;
  const Node* transpose = graph.Producer(root.input(1), "Transpose");
  if (transpose == nullptr || !graph.value(transpose->inputs[0]).constant) return std::nullopt;
  const auto op = DefinitionOf<ops::Transpose>(*transpose);
  const std::span<const int64_t> order = op.order.axes();
  if (!order.empty() && order[0] != 1) return std::nullopt;
  std::optional<Node> linear = StartLinear(graph, root);
  if (!linear) return std::nullopt;
  linear->inputs[kLinearWeight] = transpose->inputs[0];
  linear->attributes.SetInt("transB", DefinitionOf<ops::Linear>(*linear).transposes_weight ? 0 : 1);
  return linear;
}

const Fusion kTransposedWeightFusion({.name = "linear",
                                      .stage = Stage::kFoldedWeights,
                                      .rules = {FuseTransposedWeight}});
const Fusion kLinearFusion({.name = "linear", .stage = Stage::kProducts, .rules = {FuseLinear}});

}  // namespace
}  // namespace gs::lowering
