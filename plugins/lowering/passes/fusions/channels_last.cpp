#include "passes/fusions/channels_last.hpp"

#include <numeric>

#include "gearshift/ops/movement/concat.hpp"
#include "gearshift/ops/movement/pad.hpp"
#include "gearshift/ops/movement/shape.hpp"
#include "gearshift/ops/movement/transpose.hpp"
#include "gearshift/ops/reductions/reduce.hpp"

namespace gs::lowering {
namespace {

// On the transposes that we add. Those of the model stay where it has them.
constexpr const char* kWayBack = "gearshift.way_back";
constexpr int64_t kOpsetWithNamedAxes = 18;

// Where an axis of ONNX's layout lies once the channels are last.
int64_t MovedAxis(int64_t axis, size_t rank) {
  const size_t resolved = ResolveAxis(axis, rank);
  return static_cast<int64_t>(resolved == 1 ? rank - 1 : resolved - (resolved > 0 ? 1 : 0));
}

std::vector<int64_t> MovedAxes(std::span<const int64_t> axes, size_t rank) {
  std::vector<int64_t> moved(axes.begin(), axes.end());
  for (int64_t& axis : moved) axis = MovedAxis(axis, rank);
  return moved;
}

std::vector<int64_t> AxesFrom(size_t first, size_t end) {
  std::vector<int64_t> axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// It is also the order of the way back.
std::vector<int64_t> AllMovedAxes(size_t rank) { return MovedAxes(AxesFrom(0, rank), rank); }

gs_shape WithChannelsMoved(gs_shape shape) {
  std::rotate(shape.sizes + 1, shape.sizes + 2, shape.sizes + shape.rank);
  return shape;
}

Node TransposeBy(ValueId id, std::vector<int64_t> order) {
  Node transpose = StandardNode("Transpose", {id});
  transpose.attributes.SetInts("perm", std::move(order));
  return transpose;
}

bool IsOneOf(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

bool HasOneElement(const gs_shape& shape) { return IsStatic(shape) && ElementCount(shape) == 1; }

bool IsElementwise(const Rewriter& graph, const Node& node) {
  constexpr int64_t kOpsetWithBroadcasting = 7;
  if (IsOneOf(node, {"QuantizeLinear", "DequantizeLinear"})) {
    return HasOneElement(graph.shape(node.input(1)));
  }
  if (node.domain == "com.microsoft") {
    return IsOneOf(node, {"Gelu", "QuickGelu", "QLinearAdd", "QLinearMul", "QLinearSigmoid",
                          "QLinearLeakyRelu"});
  }
  if (node.domain == kFusedDomain) return node.op == "GatedSilu";
  // clang-format off
  return node.opset >= kOpsetWithBroadcasting && IsOneOf(node, {
      "Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Sum", "Mean", "Where", "Cast", "Clip",
      "Abs", "Neg", "Sqrt", "Reciprocal", "Exp", "Log", "Erf", "Sin", "Cos", "Tanh", "Sigmoid",
      "Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "Gelu", "Swish", "HardSigmoid",
      "HardSwish", "Softplus", "Mish"});
  // clang-format on
}

// A node that reads a large image in ONNX's layout and a small one in ours is best left as it is.
std::optional<Node> MoveElementwise(Rewriter& graph, const Node& root) {
  const gs_shape result = graph.shape(root.outputs[0]);
  const auto leads = [&](ValueId id) {
    return BeforeWayBack(graph, id) != kNoValue && !IsStretchedTo(graph.shape(id), result);
  };
  if (std::ranges::none_of(root.inputs, leads)) return std::nullopt;
  Node moved = root;
  for (ValueId& id : moved.inputs) {
    const bool stays = HasOneElement(graph.shape(id)) && BeforeWayBack(graph, id) == kNoValue;
    if (!stays) id = ToChannelsLast(graph, id, result.rank);
  }
  return WithChannelsLast(graph, root, std::move(moved));
}

std::optional<Node> MoveConcat(Rewriter& graph, const Node& root) {
  const auto is_moved = [&](ValueId id) { return BeforeWayBack(graph, id) != kNoValue; };
  if (std::ranges::none_of(root.inputs, is_moved)) return std::nullopt;
  const size_t rank = graph.rank(root.outputs[0]);
  Node moved = root;
  for (ValueId& id : moved.inputs) id = ToChannelsLast(graph, id, rank);
  moved.attributes.SetInt("axis", MovedAxis(DefinitionOf<ops::Concat>(root).axis, rank));
  return WithChannelsLast(graph, root, std::move(moved));
}

// The axes that an input lists, if it is a constant.
std::vector<int64_t> ConstantAxes(const Rewriter& graph, ValueId id) {
  const std::optional<gs_shape> axes = graph.Sizes(id);
  if (!axes || !graph.value(id).constant) return {};
  return {begin(*axes), end(*axes)};
}

std::optional<Node> MoveReduction(Rewriter& graph, const Node& root, ValueId x) {
  const size_t rank = graph.rank(x);
  Node reduce = StandardNode(root.op, {x});
  std::vector<int64_t> axes = AxesFrom(2, rank);
  if (root.op.starts_with("Global")) {
    reduce.op = root.op == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean";
  } else {
    const IntList listed = DefinitionOf<ops::Reduce>(root).listed_axes();
    axes = ConstantAxes(graph, root.input(ops::Reduce::kAxes));
    axes.insert(axes.end(), listed.values().begin(), listed.values().end());
  }
  if (axes.empty()) return std::nullopt;
  reduce.attributes.SetInts("axes", MovedAxes(axes, rank));
  if (graph.rank(root.outputs[0]) == rank) return WithChannelsLast(graph, root, std::move(reduce));
  // Without the channels, or without all that they passed, both layouts are one.
  const AxisSet gone = ResolveAxes(axes, rank);
  if (!gone[1] && (gone >> 2).count() < rank - 2) return std::nullopt;
  reduce.attributes.SetInt("keepdims", 0);
  return reduce;
}

// These can be told which axes their lists are for.
std::optional<Node> MoveByNamingAxes(Rewriter& graph, const Node& root, ValueId x) {
  constexpr int64_t kOpsetWithListsAsInputs = 11;
  if (root.opset < kOpsetWithListsAsInputs) return std::nullopt;
  const size_t rank = graph.rank(x);
  Node moved = root;
  moved.inputs[0] = x;
  moved.opset = std::max(root.opset, kOpsetWithNamedAxes);
  if (root.op == "Resize") {
    const AttributeReader attributes(root);
    const std::span<const int64_t> axes = attributes.Ints("axes");
    moved.attributes.SetInts("axes", axes.empty() ? AllMovedAxes(rank) : MovedAxes(axes, rank));
    return WithChannelsLast(graph, root, std::move(moved));
  }
  static_assert(size_t{ops::Pad::kAxes} == size_t{ops::Slice::kAxes});
  std::vector<int64_t> axes = ConstantAxes(graph, root.input(ops::Pad::kAxes));
  if (root.op == "Pad" && root.input(ops::Pad::kAxes) == kNoValue) axes = AxesFrom(0, rank);
  if (axes.empty()) return std::nullopt;
  // Slice's lists must be of one type, and its axes were int64.
  moved.inputs.resize(std::max<size_t>(moved.inputs.size(), ops::Pad::kAxes + 1), kNoValue);
  moved.inputs[ops::Pad::kAxes] = graph.AddIntegers(MovedAxes(axes, rank));
  return WithChannelsLast(graph, root, std::move(moved));
}

Node JoinTransposes(const Node& root, ValueId x, size_t rank) {
  const Permutation order = DefinitionOf<ops::Transpose>(root).order;
  std::vector<int64_t> joined(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    joined[axis] = MovedAxis(static_cast<int64_t>(order.Source(axis, rank)), rank);
  }
  return std::ranges::is_sorted(joined) ? StandardNode("Identity", {x}) : TransposeBy(x, joined);
}

// Otherwise the image would be transposed only to be measured.
Node MeasureWithChannelsLast(Rewriter& graph, const Node& root, ValueId x) {
  const gs_shape places = MakeShape(AllMovedAxes(graph.rank(x)));
  const std::span<const int64_t> asked = DefinitionOf<ops::Shape>(root).Reported(places);
  return StandardNode("Gather", {graph.Emit(StandardNode("Shape", {x})),
                                 graph.AddIntegers({asked.begin(), asked.end()})});
}

}  // namespace

ValueId BeforeWayBack(const Rewriter& graph, ValueId id) {
  const Node* transpose = graph.Producer(id, "Transpose");
  return transpose != nullptr && AttributeReader(*transpose).Has(kWayBack) ? transpose->input(0)
                                                                           : kNoValue;
}

ValueId ToChannelsLast(Rewriter& graph, ValueId id, size_t rank) {
  if (graph.rank(id) < rank) {
    Node widened = StandardNode("Unsqueeze", {id});
    widened.attributes.SetInts("axes", AxesFrom(0, rank - graph.rank(id)));
    id = graph.Emit(std::move(widened));
    if (id == kNoValue) return id;
  }
  if (const Node* transpose = graph.Producer(id, "Transpose")) {
    const Permutation order = DefinitionOf<ops::Transpose>(*transpose).order;
    if (std::ranges::equal(order.axes(), AllMovedAxes(rank))) return transpose->input(0);
  }
  if (const Node* earlier = graph.EmittedReader(id, "Transpose")) return earlier->outputs[0];
  const gs_shape order = WithChannelsMoved(MakeShape(AxesFrom(0, rank)));
  return graph.Emit(TransposeBy(id, {begin(order), end(order)}));
}

Node WithChannelsLast(Rewriter& graph, const Node& root, Node node) {
  const gs_shape shape = WithChannelsMoved(graph.shape(root.outputs[0]));
  Node back = TransposeBy(graph.Emit(std::move(node), shape), AllMovedAxes(shape.rank));
  back.attributes.SetInt(kWayBack, 1);
  return back;
}

bool IsStretchedTo(const gs_shape& shape, const gs_shape& larger) {
  return !std::ranges::equal(
      shape, larger, [](int64_t size, int64_t other) { return (size == 1) == (other == 1); });
}

std::optional<Node> KeepChannelsLast(Rewriter& graph, const Node& root) {
  if (IsElementwise(graph, root)) return MoveElementwise(graph, root);
  if (root.Is("Concat")) return MoveConcat(graph, root);
  const ValueId x = BeforeWayBack(graph, root.input(0));
  if (x == kNoValue) return std::nullopt;
  if (root.Is("Transpose")) return JoinTransposes(root, x, graph.rank(x));
  if (root.Is("Shape")) return MeasureWithChannelsLast(graph, root, x);
  if (IsOneOf(root, {"Pad", "Slice", "Resize"})) return MoveByNamingAxes(graph, root, x);
  if (IsOneOf(root,
              {"GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceSum", "ReduceMax"})) {
    return MoveReduction(graph, root, x);
  }
  Node moved = root;
  moved.inputs[0] = x;
  if (IsOneOf(root, {"MaxPool", "AveragePool", "InstanceNormalization"})) {
    moved = FusedNode("ChannelsLast" + root.op, moved.inputs);
    moved.attributes = root.attributes;
  } else if (IsOneOf(root, {"QLinearAveragePool", "QLinearGlobalAveragePool"}) &&
             !AttributeReader(root).Int("channels_last", 0)) {
    moved.attributes.SetInt("channels_last", 1);
  } else {
    return std::nullopt;
  }
  return WithChannelsLast(graph, root, std::move(moved));
}

}  // namespace gs::lowering
