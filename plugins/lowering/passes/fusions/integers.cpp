// Has images computed in integers, where a quantiser has put each operator between a
// DequantizeLinear and a QuantizeLinear, or has spelled out a dynamic convolution.
#include <cmath>

#include "gearshift/ops/quantisation/conversions.hpp"
#include "gearshift/ops/windows/conv.hpp"
#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

// Bytes, with a constant scale and zero point.
struct Codes {
  ValueId bytes;
  ValueId scale;
  ValueId zero;
};

bool IsByte(gs_type type) { return type == GS_INT8 || type == GS_UINT8; }

// Of a QuantizeLinear or DequantizeLinear with one positive scale, or if allowed with one for each
// index of the first axis.
std::optional<Codes> CodesOf(const Rewriter& graph, const Node* node, bool by_filter = false) {
  if (node == nullptr || node->input(2) == kNoValue) return std::nullopt;
  const bool quantises = node->op == "QuantizeLinear";
  const Codes codes{quantises ? node->outputs[0] : node->input(0), node->input(1), node->input(2)};
  const std::vector<float> scales = graph.Constants<float>(codes.scale);
  const auto form = DefinitionOf<Quantisation>(*node);
  const bool fits = scales.size() == 1 ? scales[0] > 0
                                       : by_filter && !scales.empty() &&
                                             ResolveAxis(form.axis, graph.rank(codes.bytes)) == 0;
  const gs_type real = graph.value(quantises ? node->input(0) : node->outputs[0]).type;
  if (!fits || form.block != 0 || real != GS_FLOAT32 || !graph.value(codes.zero).constant ||
      !IsByte(graph.value(codes.bytes).type)) {
    return std::nullopt;
  }
  return codes;
}

std::optional<Codes> Dequantised(const Rewriter& graph, ValueId id, bool by_filter = false) {
  return CodesOf(graph, graph.Producer(id, "DequantizeLinear"), by_filter);
}

float ZeroOf(const Rewriter& graph, const Codes& codes) {
  return graph.value(codes.zero).type == GS_INT8
             ? static_cast<float>(graph.Constants<int8_t>(codes.zero)[0])
             : static_cast<float>(graph.Constants<uint8_t>(codes.zero)[0]);
}

float ScaleOf(const Rewriter& graph, const Codes& codes) {
  return graph.Constants<float>(codes.scale)[0];
}

// The int32 codes of a bias that is in the units of the sums.
ValueId BiasOfSums(const Rewriter& graph, ValueId bias, const Codes& x, const Codes& w) {
  const Node* node = graph.Producer(bias, "DequantizeLinear");
  if (node == nullptr || graph.value(node->input(0)).type != GS_INT32) return kNoValue;
  const std::vector<float> scales = graph.Constants<float>(node->input(1));
  const std::vector<float> w_scales = graph.Constants<float>(w.scale);
  const std::vector<int32_t> zeros = graph.Constants<int32_t>(node->input(2));
  if (scales.empty() || (node->input(2) != kNoValue && zeros.empty()) ||
      std::ranges::count(zeros, 0) != std::ssize(zeros)) {
    return kNoValue;
  }
  const float x_scale = ScaleOf(graph, x);
  for (size_t i = 0; i < std::max(scales.size(), w_scales.size()); ++i) {
    const float wanted = x_scale * w_scales[i % w_scales.size()];
    if (std::abs(scales[i % scales.size()] - wanted) > 1e-6F * std::abs(wanted)) return kNoValue;
  }
  return node->input(0);
}

std::optional<Node> ConvOfCodes(const Rewriter& graph, const Node& conv, const Codes& x,
                                const Codes& y) {
  const auto w = Dequantised(graph, conv.input(ops::Conv::kWeights), /*by_filter=*/true);
  if (!w) return std::nullopt;
  Node node = StandardNode(
      "QLinearConv", {x.bytes, x.scale, x.zero, w->bytes, w->scale, w->zero, y.scale, y.zero});
  if (const ValueId bias = conv.input(ops::Conv::kBias); bias != kNoValue) {
    node.inputs.push_back(BiasOfSums(graph, bias, x, *w));
    if (node.inputs.back() == kNoValue) return std::nullopt;
  }
  node.attributes = conv.attributes;
  return node;
}

// The same operator on bytes, if there is one.
std::optional<Node> OnCodes(const Rewriter& graph, const Node& node, const Codes& y) {
  const auto x = Dequantised(graph, node.input(0));
  if (!x) return std::nullopt;
  if (node.op == "Conv") return ConvOfCodes(graph, node, *x, y);
  const gs_type type = graph.value(y.bytes).type;
  if (graph.value(x->bytes).type != type) return std::nullopt;
  Node twin = node;
  if (node.op == "MaxPool") {
    twin.inputs[0] = x->bytes;
    const bool keeps_codes =
        ScaleOf(graph, *x) == ScaleOf(graph, y) && ZeroOf(graph, *x) == ZeroOf(graph, y);
    return keeps_codes && node.outputs.size() == 1 ? std::optional(twin) : std::nullopt;
  }
  twin = {.domain = "com.microsoft",
          .op = "QLinear" + node.op,
          .opset = 1,
          .attributes = node.attributes};
  for (const ValueId id : node.inputs) {
    const auto operand = Dequantised(graph, id);
    if (!operand || graph.value(operand->bytes).type != type) return std::nullopt;
    twin.inputs.insert(twin.inputs.end(), {operand->bytes, operand->scale, operand->zero});
  }
  twin.inputs.insert(twin.inputs.end(), {y.scale, y.zero});
  return twin;
}

// Rounding keeps the order of values, so a Relu or Clip before it is a Clip of the codes.
template <typename Byte>
Node Bounded(Rewriter& graph, Node node, const Codes& y, std::pair<float, float> bounds) {
  using Limits = std::numeric_limits<Byte>;
  const auto code = [&](float bound) {
    return static_cast<Byte>(
        std::clamp<float>(std::nearbyint(bound / ScaleOf(graph, y)) + ZeroOf(graph, y),
                          Limits::lowest(), Limits::max()));
  };
  if (code(bounds.first) == Limits::lowest() && code(bounds.second) == Limits::max()) return node;
  const auto constant = [&](float bound) {
    const Byte element = code(bound);
    return graph.AddConstant({graph.value(y.bytes).name + "/bound",
                              kTypeOf<Byte>,
                              {},
                              Constant::CopyOf(std::as_bytes(std::span(&element, 1)))});
  };
  const ValueId unbounded = graph.Emit(std::move(node), graph.shape(y.bytes));
  return StandardNode("Clip", {unbounded, constant(bounds.first), constant(bounds.second)});
}

std::optional<Node> FuseQuantisedGroup(Rewriter& graph, const Node& root) {
  const auto y = root.Is("QuantizeLinear") ? CodesOf(graph, &root) : std::nullopt;
  if (!y) return std::nullopt;
  ValueId result = root.input(0);
  std::pair bounds(-INFINITY, INFINITY);
  if (const Node* relu = graph.SoleProducer(result, "Relu")) {
    bounds.first = 0;
    result = relu->input(0);
  } else if (const Node* clip = graph.SoleProducer(result, "Clip")) {
    const auto given = graph.ClipBounds(*clip);
    if (!given) return std::nullopt;
    bounds = *given;
    result = clip->input(0);
  }
  for (const char* op :
       {"Conv", "Add", "Mul", "MaxPool", "GlobalAveragePool", "Sigmoid", "LeakyRelu"}) {
    const Node* node = graph.SoleProducer(result, op);
    std::optional<Node> twin = node != nullptr ? OnCodes(graph, *node, *y) : std::nullopt;
    if (!twin) continue;
    return graph.value(y->bytes).type == GS_INT8
               ? Bounded<int8_t>(graph, std::move(*twin), *y, bounds)
               : Bounded<uint8_t>(graph, std::move(*twin), *y, bounds);
  }
  return std::nullopt;
}

// Cast(ConvInteger(x's codes, w)) * (x's scale * w's scale), after a DynamicQuantizeLinear.
std::optional<Node> FuseDynamicConv(Rewriter& graph, const Node& root) {
  using Dynamic = ops::DynamicQuantizeLinear;
  for (const auto& [sums, scale] : graph.Commuted(root.outputs[0], "Mul")) {
    const Node* cast = graph.SoleProducer(sums, "Cast");
    const Node* conv = cast ? graph.SoleProducer(cast->input(0), "ConvInteger") : nullptr;
    const Node* rounding = conv ? graph.Producer(conv->input(0), "DynamicQuantizeLinear") : nullptr;
    if (rounding == nullptr || rounding->outputs.size() <= Dynamic::kZero) continue;
    const auto inputs = DefinitionOf<ops::IntegerConv>(*conv).inputs;
    if (conv->input(inputs.x_zero) != rounding->outputs[Dynamic::kZero]) continue;
    for (const auto& [x_scale, w_scale] : graph.Commuted(scale, "Mul")) {
      if (x_scale != rounding->outputs[Dynamic::kScale] || !graph.Scalar(w_scale)) continue;
      Node fused = FusedNode("DynamicConv", {rounding->input(0), conv->input(inputs.w), kNoValue,
                                             w_scale, conv->input(inputs.w_zero)});
      fused.attributes = conv->attributes;
      return fused;
    }
  }
  return std::nullopt;
}

const Fusion kIntegersFusion({.name = "integers",
                              .stage = Stage::kFoldedWeights,
                              .rules = {FuseQuantisedGroup, FuseDynamicConv}});

}  // namespace
}  // namespace gs::lowering
