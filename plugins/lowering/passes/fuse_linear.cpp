#include "gearshift/cpp/broadcast.hpp"
#include "passes/fusions.hpp"

namespace gs::lowering {
namespace {

constexpr size_t kBiasInput = 2;
constexpr size_t kResidualInput = 3;

std::optional<Node> StartLinear(Rewriter& graph, const Node& product) {
  const ValueId weight = product.input(1);
  if (!graph.value(weight).constant || graph.rank(weight) != 2) return std::nullopt;
  Node linear{.domain = std::string(kFusedDomain),
              .op = "Linear",
              .opset = 1,
              .inputs = {product.input(0), weight, kNoValue, kNoValue}};
  if (product.Is("MatMul")) return linear;

  const AttributeReader gemm(product);
  if (gemm.Int("transA", 0) != 0 || gemm.Float("alpha", 1) != 1) return std::nullopt;
  linear.attributes.SetInt("transB", gemm.Int("transB", 0) != 0 ? 1 : 0);
  if (product.input(2) == kNoValue) return linear;
  const int64_t columns = SizeFromEnd(graph.value(product.outputs[0]).shape, 1);
  linear.inputs[kBiasInput] = graph.AsVector(product.input(2), columns);
  if (linear.inputs[kBiasInput] == kNoValue || gemm.Float("beta", 1) != 1) return std::nullopt;
  return linear;
}

// The Linear that computes the value for one reader, if the last of its stages is still free.
std::optional<Node> OpenLinear(const Rewriter& graph, ValueId id) {
  const Node* producer = graph.SoleProducer(id, "Linear", kFusedDomain);
  if (producer == nullptr || producer->input(kResidualInput) != kNoValue) return std::nullopt;
  Node linear = *producer;
  linear.inputs.resize(kResidualInput + 1, kNoValue);
  return linear;
}

bool HasActivation(const Node& linear) {
  return AttributeReader(linear).String("activation", "none") != "none";
}

std::optional<Node> AbsorbSum(Rewriter& graph, const Node& sum) {
  for (const auto& [product, term] : graph.Commuted(sum.outputs[0], "Add")) {
    std::optional<Node> linear = OpenLinear(graph, product);
    if (!linear) continue;
    const bool takes_bias = linear->inputs[kBiasInput] == kNoValue && !HasActivation(*linear);
    const int64_t columns = SizeFromEnd(graph.value(product).shape, 1);
    if (const ValueId bias = takes_bias ? graph.AsVector(term, columns) : kNoValue;
        bias != kNoValue) {
      linear->inputs[kBiasInput] = bias;
    } else {
      linear->inputs[kResidualInput] = term;
    }
    return linear;
  }
  return std::nullopt;
}

std::optional<Node> AbsorbActivation(const Rewriter& graph, const Node& activation) {
  std::optional<Node> linear = OpenLinear(graph, activation.input(0));
  if (!linear || HasActivation(*linear)) return std::nullopt;
  const bool approximate = AttributeReader(activation).String("approximate", "none") == "tanh";
  const char* gelu = approximate ? "gelu_tanh" : "gelu";
  linear->attributes.SetString("activation", activation.Is("Relu") ? "relu" : gelu);
  return linear;
}

}  // namespace

std::optional<Node> FuseLinear(Rewriter& graph, const Node& root) {
  if (root.Is("MatMul") || root.Is("Gemm")) return StartLinear(graph, root);
  if (root.Is("Add")) return AbsorbSum(graph, root);
  if (root.Is("Relu") || root.Is("Gelu")) return AbsorbActivation(graph, root);
  return std::nullopt;
}

}  // namespace gs::lowering
