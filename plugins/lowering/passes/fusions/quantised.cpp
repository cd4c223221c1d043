// Gives quantised products the form of Linear, whose fusion then adds what follows them.
#include "gearshift/ops/products/inputs.hpp"
#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

Node AsLinear(const char* op, const Node& product) {
  const ProductInputs from(product.op);
  const ProductInputs to(op);
  Node linear{.domain = std::string(kFusedDomain),
              .op = op,
              .opset = 1,
              .inputs = {product.input(0), product.input(from.b)},
              .attributes = product.attributes};
  linear.inputs.resize(to.b_zero + 1, kNoValue);
  for (const auto input : {&ProductInputs::bias, &ProductInputs::b_scale, &ProductInputs::b_zero,
                           &ProductInputs::a_scale, &ProductInputs::a_zero}) {
    if (product.input(from.*input) == kNoValue) continue;
    linear.inputs.resize(std::max(linear.inputs.size(), to.*input + 1), kNoValue);
    linear.inputs[to.*input] = product.input(from.*input);
  }
  return linear;
}

// Cast(MatMulInteger(a, b)) * (a's scale * b's scales), as dynamic quantisation writes it.
std::optional<Node> FuseScaledIntegers(const Rewriter& graph, const Node& root) {
  for (const auto& [sums, scale] : graph.Commuted(root.outputs[0], "Mul")) {
    const Node* cast = graph.SoleProducer(sums, "Cast");
    const Node* product = cast ? graph.SoleProducer(cast->input(0), "MatMulInteger") : nullptr;
    if (product == nullptr) continue;
    for (const auto& [a_scale, b_scale] : graph.Commuted(scale, "Mul")) {
      const gs_shape& shape = graph.value(a_scale).shape;
      if (!IsStatic(shape) || ElementCount(shape) != 1 || !graph.value(b_scale).constant) continue;
      Node linear = AsLinear("IntegerLinear", *product);
      const ProductInputs inputs(linear.op);
      linear.inputs.resize(inputs.a_zero + 1, kNoValue);
      linear.inputs[inputs.a_scale] = a_scale;
      linear.inputs[inputs.b_scale] = b_scale;
      return linear;
    }
  }
  return std::nullopt;
}

std::optional<Node> FuseQuantised(Rewriter& graph, const Node& root) {
  if (root.Is("Mul")) return FuseScaledIntegers(graph, root);
  if (root.domain != "com.microsoft") return std::nullopt;
  if (root.op == "MatMulNBits") return AsLinear("NBitsLinear", root);
  if (root.op == "MatMulIntegerToFloat") return AsLinear("IntegerLinear", root);
  return std::nullopt;
}

const Fusion kQuantisedFusion({.name = "quantised",
                               .stage = Stage::kLayers,
                               .rules = {FuseQuantised}});

}  // namespace
}  // namespace gs::lowering
