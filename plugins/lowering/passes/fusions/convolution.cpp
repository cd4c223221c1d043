// Turns convolutions to channels last, and has them take in the nodes around them.
#include "gearshift/ops/elementwise/activations.hpp"
#include "gearshift/ops/movement/pad.hpp"
#include "gearshift/ops/norms/image_norms.hpp"
#include "gearshift/ops/windows/conv.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/channels_last.hpp"

namespace gs::lowering {
namespace {

using ops::Conv;

bool IsForwardConv(const Node& node) {
  return node.Is("Conv") || node.QualifiedOp() == "com.microsoft.FusedConv" ||
         node.QualifiedOp() == "gearshift.DynamicConv";
}

// How much a Pad adds before each axis, and then after each, if it only adds zeros.
std::vector<int64_t> AddedZeros(const Rewriter& graph, const Node& pad) {
  const auto op = DefinitionOf<ops::Pad>(pad);
  const ValueId constant = pad.input(ops::Pad::kConstant);
  const bool adds_zeros = op.mode() == ops::PadMode::kConstant &&
                          (constant == kNoValue ? op.constant() == 0 : graph.IsScalar(constant, 0));
  if (!adds_zeros || pad.input(ops::Pad::kAxes) != kNoValue) return {};
  if (pad.input(ops::Pad::kPads) != kNoValue)
    return graph.Constants<int64_t>(pad.input(ops::Pad::kPads));
  const AttributeReader attributes(pad);
  return {attributes.Ints("pads").begin(), attributes.Ints("pads").end()};
}

std::optional<Node> AbsorbPad(Rewriter& graph, const Node& root) {
  const Node* pad = IsForwardConv(root) ? graph.Producer(root.input(Conv::kX), "Pad") : nullptr;
  if (pad == nullptr) return std::nullopt;
  const AttributeReader attributes(root);
  const std::string_view automatic = attributes.String("auto_pad", "NOTSET");
  const std::vector<int64_t> added = AddedZeros(graph, *pad);
  const size_t rank = graph.rank(root.input(Conv::kX));
  if (automatic.starts_with("SAME") || added.size() != 2 * rank) return std::nullopt;
  std::vector<int64_t> pads;
  for (size_t i = 0; i < added.size(); ++i) {
    const bool is_spatial = i % rank >= 2;
    if (added[i] < 0 || (!is_spatial && added[i] > 0)) return std::nullopt;
    if (is_spatial) pads.push_back(added[i]);
  }
  if (automatic != "VALID") {
    std::ranges::transform(attributes.Ints("pads"), pads, pads.begin(), std::plus());
  }
  Node conv = root;
  conv.inputs[Conv::kX] = pad->input(ops::Pad::kData);
  conv.attributes.SetString("auto_pad", "NOTSET").SetInts("pads", std::move(pads));
  return conv;
}

void SetActivation(Node& conv, ops::ConvActivation::Kind kind, std::vector<float> parameters) {
  conv.attributes.SetString("activation",
                            std::string(ops::ConvActivation::kNames[static_cast<size_t>(kind)]));
  if (!parameters.empty()) conv.attributes.SetFloats("activation_params", std::move(parameters));
}

std::optional<Node> StartConv(Rewriter& graph, const Node& root) {
  const bool rounds = root.op == "QLinearConv";
  const ValueId weights = root.input(rounds ? DefinitionOf<ops::IntegerConv>(root).inputs.w : 1);
  if (!graph.value(weights).constant || ImageLayout(AttributeReader(root)).channels_last()) {
    return std::nullopt;
  }
  const size_t rank = graph.rank(root.input(Conv::kX));
  Node conv = FusedNode("ChannelsLast" + root.op, root.inputs);
  conv.attributes = root.attributes;
  conv.inputs[Conv::kX] = ToChannelsLast(graph, root.input(Conv::kX), rank);
  if (rounds) {
    conv.domain = "com.microsoft";
    conv.op = root.op;
    conv.attributes.SetInt("channels_last", 1);
  } else if (root.op == "FusedConv") {
    conv.op = "ChannelsLastConv";
    SetActivation(conv, DefinitionOf<Conv>(root).activation.kind, {});
    if (const ValueId z = root.input(Conv::kResidual); z != kNoValue) {
      conv.inputs[Conv::kResidual] = ToChannelsLast(graph, z, rank);
    }
  }
  const size_t inputs = conv.op == "ChannelsLastConv" ? Conv::kResidual + 1 : Conv::kBias + 1;
  conv.inputs.resize(std::max(conv.inputs.size(), inputs), kNoValue);
  return WithChannelsLast(graph, root, std::move(conv));
}

// The convolution that computes the value for one reader, if it has no activation yet.
std::optional<Node> OpenConv(const Rewriter& graph, ValueId id) {
  for (const char* op :
       {"ChannelsLastConv", "ChannelsLastConvTranspose", "ChannelsLastDynamicConv"}) {
    const Node* conv = graph.SoleProducer(BeforeWayBack(graph, id), op, kFusedDomain);
    if (conv != nullptr && graph.readers(id) == 1 &&
        DefinitionOf<ops::ConvActivation>(*conv).kind == ops::ConvActivation::Kind::kNone) {
      return *conv;
    }
  }
  return std::nullopt;
}

bool HasResidual(const Node& conv) {
  return conv.op == "ChannelsLastConv" && conv.input(Conv::kResidual) != kNoValue;
}

// Arithmetic on constants, which is done as it is emitted. Those of 16 bits are widened, so that a
// result is rounded once.
class ConstantArithmetic {
 public:
  explicit ConstantArithmetic(Rewriter& graph) : graph_(graph) {}

  ValueId operator()(const char* op, std::vector<ValueId> inputs) const {
    for (ValueId& id : inputs) {
      if (id == kNoValue) return id;
      if (IsHalf(graph_.value(id).type)) id = graph_.As(GS_FLOAT32, id);
    }
    return graph_.Emit(StandardNode(op, std::move(inputs)));
  }

 private:
  Rewriter& graph_;
};

// Makes it give conv * factor + term. Both go by channel, and either may be absent.
bool FoldAffine(Rewriter& graph, Node& conv, ValueId factor, ValueId term) {
  const ValueId weights = conv.input(Conv::kWeights);
  ValueId bias = conv.input(Conv::kBias);
  if (HasResidual(conv) || (bias != kNoValue && !graph.value(bias).constant)) return false;
  const gs_type type = graph.value(conv.input(Conv::kX)).type;
  const ConstantArithmetic compute(graph);
  if (factor != kNoValue) {
    if (conv.op == "ChannelsLastDynamicConv") return false;
    const auto form = DefinitionOf<Conv>(conv);
    if (form.is_transposed && form.groups > 1) return false;
    std::vector<int64_t> by_filter(graph.rank(weights), 1);
    by_filter[form.is_transposed ? 1 : 0] = -1;
    const ValueId factors = compute("Reshape", {factor, graph.AddIntegers(by_filter)});
    conv.inputs[Conv::kWeights] = graph.As(type, compute("Mul", {weights, factors}));
    bias = compute("Mul", {bias, factor});
  }
  if (term != kNoValue) bias = bias == kNoValue ? term : compute("Add", {bias, term});
  conv.inputs[Conv::kBias] = graph.As(type, bias);
  return true;
}

std::optional<Node> FoldBatchNormalization(Rewriter& graph, const Node& norm) {
  using Norm = ops::BatchNormalization;
  const auto form = DefinitionOf<Norm>(norm);
  const ValueId x = BeforeWayBack(graph, norm.input(Norm::kX));
  const auto is_constant = [&](ValueId id) { return graph.value(id).constant != nullptr; };
  if (x == kNoValue || form.trains ||
      !std::ranges::all_of(std::span(norm.inputs).subspan(1), is_constant)) {
    return std::nullopt;
  }
  const ConstantArithmetic compute(graph);
  const ValueId epsilon = graph.AddFloats(norm.name + "/epsilon", {form.epsilon}, GS_FLOAT32);
  const ValueId deviation =
      compute("Sqrt", {compute("Add", {norm.input(Norm::kVariance), epsilon})});
  const ValueId factor = compute("Div", {norm.input(Norm::kScale), deviation});
  const ValueId term =
      compute("Sub", {norm.input(Norm::kBias), compute("Mul", {norm.input(Norm::kMean), factor})});
  if (term == kNoValue) return std::nullopt;
  std::optional<Node> conv = OpenConv(graph, norm.input(Norm::kX));
  if (conv && FoldAffine(graph, *conv, factor, term)) {
    return WithChannelsLast(graph, norm, std::move(*conv));
  }
  if (graph.value(x).type != GS_FLOAT32) return std::nullopt;
  return WithChannelsLast(
      graph, norm, StandardNode("Add", {graph.Emit(StandardNode("Mul", {x, factor})), term}));
}

// A constant that differs only from channel to channel of the image, as a list of them.
ValueId ByChannel(Rewriter& graph, ValueId id, const gs_shape& image) {
  const gs_shape shape = graph.shape(id);
  if (!graph.value(id).constant || shape.rank > image.rank || image.sizes[1] < 0) return kNoValue;
  const auto count = static_cast<int64_t>(ElementCount(shape));
  if (count != 1 && (count != image.sizes[1] || SizeFromEnd(shape, image.rank - 1) != count)) {
    return kNoValue;
  }
  const ConstantArithmetic compute(graph);
  return compute("Expand", {compute("Reshape", {id, graph.AddIntegers({-1})}),
                            graph.AddIntegers({image.sizes[1]})});
}

std::optional<Node> AbsorbArithmetic(Rewriter& graph, const Node& root) {
  const bool adds = root.op == "Add";
  for (const auto& [product, other] : graph.Commuted(root.outputs[0], root.op)) {
    std::optional<Node> conv = OpenConv(graph, product);
    if (!conv) continue;
    const gs_shape shape = graph.shape(product);
    if (const ValueId list = ByChannel(graph, other, shape); list != kNoValue) {
      if (!FoldAffine(graph, *conv, adds ? kNoValue : list, adds ? list : kNoValue)) continue;
      return WithChannelsLast(graph, root, std::move(*conv));
    }
    if (adds && conv->op == "ChannelsLastConv" && !HasResidual(*conv) &&
        !IsStretchedTo(graph.shape(other), shape) &&
        std::ranges::equal(shape, graph.value(other).shape, MayBeEqual)) {
      conv->inputs[Conv::kResidual] = ToChannelsLast(graph, other, shape.rank);
      return WithChannelsLast(graph, root, std::move(*conv));
    }
  }
  return std::nullopt;
}

// False for a node that no convolution can apply.
bool AbsorbActivation(const Rewriter& graph, const Node& root, Node& conv) {
  using Kind = ops::ConvActivation::Kind;
  const auto set = [&](Kind kind, std::vector<float> parameters = {}) {
    SetActivation(conv, kind, std::move(parameters));
    return true;
  };
  if (root.Is("Relu")) return set(Kind::kRelu);
  if (root.Is("Sigmoid")) return set(Kind::kSigmoid);
  if (root.Is("HardSwish")) return set(Kind::kHardSwish);
  if (root.Is("Tanh")) return set(Kind::kTanh);
  if (root.Is("Gelu")) return !DefinitionOf<ops::Gelu>(root).by_tanh && set(Kind::kGelu);
  if (root.Is("Swish"))
    return DefinitionOf<ops::AlphaFunction>(root).alpha == 1 && set(Kind::kSilu);
  if (root.Is("LeakyRelu"))
    return set(Kind::kLeakyRelu, {DefinitionOf<ops::LeakyRelu>(root).alpha});
  if (root.Is("HardSigmoid")) {
    const auto op = DefinitionOf<ops::HardSigmoid>(root);
    return set(Kind::kHardSigmoid, {op.alpha, op.beta});
  }
  const auto bounds = graph.ClipBounds(root);
  return bounds && set(Kind::kClip, {bounds->first, bounds->second});
}

std::optional<Node> FuseConvolution(Rewriter& graph, const Node& root) {
  if (IsForwardConv(root) || root.Is("ConvTranspose") || root.op == "QLinearConv") {
    return StartConv(graph, root);
  }
  if (root.Is("BatchNormalization")) return FoldBatchNormalization(graph, root);
  constexpr int64_t kOpsetWithBroadcasting = 7;
  if ((root.Is("Add") || root.Is("Mul")) && root.opset >= kOpsetWithBroadcasting) {
    if (std::optional<Node> absorbed = AbsorbArithmetic(graph, root)) return absorbed;
  } else if (std::optional<Node> conv = OpenConv(graph, root.input(0));
             conv && AbsorbActivation(graph, root, *conv)) {
    return WithChannelsLast(graph, root, std::move(*conv));
  }
  return KeepChannelsLast(graph, root);
}

const Fusion kConvolutionFusion({.name = "convolution",
                                 .stage = Stage::kLayouts,
                                 .rules = {AbsorbPad, FuseConvolution}});

}  // namespace
}  // namespace gs::lowering
