// A convolution runs with its channels last, between two transposes. Each further rule moves the
// second transpose past one more node, until it meets the first of the next convolution and both
// go.
#include <numeric>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/movement/transpose.hpp"
#include "gearshift/ops/norms/image_norms.hpp"
#include "gearshift/ops/types.hpp"
#include "gearshift/ops/windows/conv.hpp"
#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

// The order that moves one axis to another position.
std::vector<int64_t> MovingAxis(size_t from, size_t to, size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + static_cast<int64_t>(from));
  order.insert(order.begin() + static_cast<int64_t>(to), static_cast<int64_t>(from));
  return order;
}

Node TransposeBy(ValueId id, std::vector<int64_t> order) {
  Node transpose = StandardNode("Transpose", {id});
  transpose.attributes.SetInts("perm", std::move(order));
  return transpose;
}

// The same image with its channels last, if the value is only a transpose of one.
ValueId BeforeTranspose(const Rewriter& graph, ValueId id) {
  const Node* transpose = graph.Producer(id, "Transpose");
  if (transpose == nullptr || graph.rank(id) < 3) return kNoValue;
  const size_t rank = graph.rank(id);
  const auto op = DefinitionOf<ops::Transpose>(*transpose);
  const bool matches = std::ranges::equal(op.order.axes(), MovingAxis(rank - 1, 1, rank));
  return matches ? transpose->input(0) : kNoValue;
}

// Emits a node that computes root's result with its channels last, and returns the way back.
Node WithChannelsLast(Rewriter& graph, const Node& root, Node node) {
  gs_shape shape = graph.shape(root.outputs[0]);
  std::rotate(shape.sizes + 1, shape.sizes + 2, shape.sizes + shape.rank);
  return TransposeBy(graph.Emit(std::move(node), shape), MovingAxis(shape.rank - 1, 1, shape.rank));
}

Node ChannelsLastTwin(const Node& root, std::vector<ValueId> inputs) {
  Node twin = FusedNode("ChannelsLast" + root.op, std::move(inputs));
  twin.attributes = root.attributes;
  return twin;
}

std::optional<Node> StartConv(Rewriter& graph, const Node& conv) {
  if (!graph.value(conv.input(ops::Conv::kWeights)).constant) return std::nullopt;
  const size_t rank = graph.rank(conv.input(0));
  ValueId x = BeforeTranspose(graph, conv.input(0));
  if (x == kNoValue) x = graph.Emit(TransposeBy(conv.input(0), MovingAxis(1, rank - 1, rank)));
  return WithChannelsLast(graph, conv,
                          ChannelsLastTwin(conv, {x, conv.input(ops::Conv::kWeights),
                                                  conv.input(ops::Conv::kBias), kNoValue}));
}

// The convolution that computes the value for one reader, if it has no activation yet.
std::optional<Node> OpenConv(const Rewriter& graph, ValueId id) {
  const Node* conv =
      graph.SoleProducer(BeforeTranspose(graph, id), "ChannelsLastConv", kFusedDomain);
  if (conv == nullptr || graph.readers(id) != 1 || DefinitionOf<ops::Conv>(*conv).applies_relu) {
    return std::nullopt;
  }
  return *conv;
}

// The arithmetic is on constants, and so is done as it is emitted.
std::optional<Node> FoldBatchNormalization(Rewriter& graph, const Node& norm) {
  using Norm = ops::BatchNormalization;
  std::optional<Node> conv = OpenConv(graph, norm.input(Norm::kX));
  const AttributeReader attributes(norm);
  const Norm form(attributes);
  const auto is_constant = [&](ValueId id) { return graph.value(id).constant != nullptr; };
  if (!conv || conv->input(ops::Conv::kResidual) != kNoValue || form.trains ||
      !std::ranges::all_of(std::span(norm.inputs).subspan(1), is_constant)) {
    return std::nullopt;
  }
  const auto emit = [&](const char* op, std::vector<ValueId> inputs) {
    return graph.Emit(StandardNode(op, std::move(inputs)));
  };
  // Weights of 16 bits are rounded once, at the end.
  const auto wide = [&](ValueId id) {
    return IsHalf(graph.value(id).type) ? graph.As(GS_FLOAT32, id) : id;
  };
  const ValueId weights = conv->input(ops::Conv::kWeights);
  const ValueId bias = conv->input(ops::Conv::kBias);
  const gs_type type = graph.value(weights).type;
  const ValueId epsilon = graph.AddFloats(norm.name + "/epsilon", {form.epsilon}, GS_FLOAT32);
  const ValueId deviation =
      emit("Sqrt", {emit("Add", {wide(norm.input(Norm::kVariance)), epsilon})});
  const ValueId factor = emit("Div", {wide(norm.input(Norm::kScale)), deviation});
  std::vector<int64_t> by_filter(graph.rank(weights), 1);
  by_filter[0] = -1;
  const ValueId factors = emit("Reshape", {factor, graph.AddIntegers(by_filter)});
  conv->inputs[ops::Conv::kWeights] = graph.As(type, emit("Mul", {wide(weights), factors}));
  ValueId mean = wide(norm.input(Norm::kMean));
  if (bias != kNoValue) mean = emit("Sub", {mean, wide(bias)});
  conv->inputs[ops::Conv::kBias] =
      graph.As(type, emit("Sub", {wide(norm.input(Norm::kBias)), emit("Mul", {mean, factor})}));
  return WithChannelsLast(graph, norm, std::move(*conv));
}

// A sum or a product of two images.
std::optional<Node> JoinImages(Rewriter& graph, const Node& root) {
  Node joined = root;
  for (ValueId& id : joined.inputs) id = BeforeTranspose(graph, id);
  if (std::ranges::count(joined.inputs, kNoValue) > 0 ||
      graph.rank(joined.input(0)) != graph.rank(joined.input(1))) {
    return std::nullopt;
  }
  for (const auto& [product, term] : graph.Commuted(root.outputs[0], "Add")) {
    std::optional<Node> conv = OpenConv(graph, product);
    if (conv && conv->input(ops::Conv::kResidual) == kNoValue &&
        std::ranges::equal(graph.value(product).shape, graph.value(term).shape, MayBeEqual)) {
      conv->inputs[ops::Conv::kResidual] = BeforeTranspose(graph, term);
      return WithChannelsLast(graph, root, std::move(*conv));
    }
  }
  return WithChannelsLast(graph, root, std::move(joined));
}

bool IsActivation(const Node& node) {
  return std::ranges::any_of(
      std::array{"Relu", "Clip", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Gelu"},
      [&](const char* op) { return node.Is(op); });
}

std::optional<Node> FuseConvolution(Rewriter& graph, const Node& root) {
  if (root.Is("Conv")) return StartConv(graph, root);
  const ValueId x = BeforeTranspose(graph, root.input(0));
  if (x == kNoValue) return std::nullopt;
  if (root.Is("BatchNormalization")) return FoldBatchNormalization(graph, root);
  if (root.Is("Add") || root.Is("Mul")) return JoinImages(graph, root);
  if (root.Is("MaxPool") || root.Is("AveragePool")) {
    return WithChannelsLast(graph, root, ChannelsLastTwin(root, {x}));
  }
  if (!IsActivation(root)) return std::nullopt;
  if (std::optional<Node> conv = OpenConv(graph, root.input(0)); conv && root.Is("Relu")) {
    conv->attributes.SetString("activation", "relu");
    return WithChannelsLast(graph, root, std::move(*conv));
  }
  Node moved = root;
  moved.inputs[0] = x;
  return WithChannelsLast(graph, root, std::move(moved));
}

const Fusion kConvolutionFusion({.name = "convolution",
                                 .stage = Stage::kLayouts,
                                 .rules = {FuseConvolution}});

}  // namespace
}  // namespace gs::lowering
