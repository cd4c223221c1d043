#include "passes/composites/composites.hpp"

#include "gearshift/ops/elementwise/activations.hpp"
#include "gearshift/ops/reductions/loss.hpp"
#include "gearshift/ops/sampling/resize.hpp"
#include "passes/composites/parts.hpp"

namespace gs::lowering {
namespace {

void ExpandCrossEntropy(const Parts& parts) {
  const ValueId logarithms = parts.Emit("LogSoftmax", {parts.input(0)}, AlongAxis(1));
  std::vector<ValueId> inputs = parts.whole().inputs;
  inputs[ops::ClassLoss::kScores] = logarithms;
  parts.Finish(parts.Emit("NegativeLogLikelihoodLoss", inputs, parts.whole().attributes));
  parts.Finish(logarithms, ops::ClassLoss::kLogProbabilities);
}

void ExpandSwiGlu(const Parts& parts) {
  constexpr int64_t kSwishOpset = 24;
  if (DefinitionOf<ops::SwiGlu>(parts.whole()).alpha == 1 &&
      parts.value(parts.input(0)).type != GS_FLOAT64) {
    return parts.Finish(parts.EmitAny({"gearshift", "GatedSilu"}, parts.whole().inputs)[0]);
  }
  const ValueId gate =
      parts.EmitAny({"", "Swish", kSwishOpset}, {parts.input(0)}, parts.whole().attributes)[0];
  parts.Finish(parts.Emit("Mul", {gate, parts.input(1)}));
}

bool InterpolatesIntegers(const Graph& graph, const Node& node) {
  if (!node.Is("Resize") && !node.Is("Upsample")) return false;
  const gs_type type = graph.values[node.inputs[0]].type;
  const auto op = DefinitionOf<ops::Resize>(node);
  return Contains(ops::kNumbers, type) && !Contains(ops::kFloats, type) &&
         (op.interpolation != ops::Interpolation::kNearest ||
          op.mapping == ops::Resize::Mapping::kCrop);
}

// In float32, and then to the nearest integer that the type has.
void ExpandIntegerResize(const Parts& parts) {
  const Node& resize = parts.whole();
  const gs_type type = parts.value(parts.input(0)).type;
  std::vector<ValueId> inputs = resize.inputs;
  inputs[0] = parts.Emit("Cast", {inputs[0]}, Attributes().SetInt("to", GS_FLOAT32));
  const ValueId resized =
      parts.EmitAny({"", resize.op.c_str(), resize.opset}, inputs, resize.attributes)[0];
  parts.Finish(BitsOf(type) <= 16 ? parts.Emit("QuantizeLinear", {resized, parts.Float(1)},
                                               Attributes().SetInt("output_dtype", type))
                                  : parts.Emit("Cast", {parts.Emit("Round", {resized})},
                                               Attributes().SetInt("to", type)));
}

struct Composite {
  std::string_view domain;
  std::string_view op;
  void (*expand)(const Parts& parts);
};

constexpr Composite kComposites[] = {
    {"", "SoftmaxCrossEntropyLoss", ExpandCrossEntropy},
    {"", "SwiGLU", ExpandSwiGlu},
    {kMicrosoftDomain, "DequantizeLinear", ExpandConversion},
    {kMicrosoftDomain, "FusedGemm", ExpandFusedGemm},
    {kMicrosoftDomain, "FusedMatMul", ExpandFusedMatMul},
    {kMicrosoftDomain, "QAttention", ExpandQAttention},
    {kMicrosoftDomain, "QEmbedLayerNormalization", ExpandQEmbedNormalization},
    {kMicrosoftDomain, "QGemm", ExpandQGemm},
    {kMicrosoftDomain, "QLinearConcat", ExpandQLinearConcat},
    {kMicrosoftDomain, "QLinearReduceMean", ExpandQLinearReduceMean},
    {kMicrosoftDomain, "QLinearSoftmax", ExpandQLinearSoftmax},
    {kMicrosoftDomain, "QLinearWhere", ExpandQLinearWhere},
    {kMicrosoftDomain, "QuantizeLinear", ExpandConversion},
    {kMicrosoftDomain, "TransposeMatMul", ExpandFusedMatMul},
};

const Composite* FindComposite(std::string_view domain, std::string_view op) {
  const auto* found = std::ranges::find_if(
      kComposites, [&](const Composite& each) { return each.domain == domain && each.op == op; });
  return found != std::end(kComposites) ? found : nullptr;
}

}  // namespace

std::vector<ValueId> Parts::EmitAny(const Operator& op, std::vector<ValueId> inputs,
                                    Attributes attributes) const {
  Node node = Make(graph(), op.name, std::move(inputs), std::move(attributes));
  node.domain = op.domain;
  node.opset = op.opset;
  while (node.outputs.size() < op.outputs) {
    node.outputs.push_back(graph().Add({StrCat(node.name, '.', node.outputs.size())}));
  }
  std::vector<ValueId> results = node.outputs;
  Visit(std::move(node));
  return results;
}

bool IsComposite(std::string_view domain, std::string_view op) {
  return FindComposite(domain, op) != nullptr;
}

bool ExpandComposite(const Expansion& expansion, const Node& node) {
  if (const Composite* composite = FindComposite(node.domain, node.op)) {
    composite->expand({expansion, node});
    return true;
  }
  if (!InterpolatesIntegers(expansion.graph(), node)) return false;
  ExpandIntegerResize({expansion, node});
  return true;
}

}  // namespace gs::lowering
