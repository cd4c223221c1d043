#include "passes/rewriter.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/cpp/halves.hpp"
#include "gearshift/ops/elementwise/activations.hpp"
#include "gearshift/ops/movement/reshape.hpp"
#include "gearshift/ops/types.hpp"
#include "passes/evaluate.hpp"

namespace gs::lowering {
namespace {

// The last in which Squeeze and Unsqueeze take their axes as an attribute.
constexpr int64_t kEmittedOpset = 12;
constexpr size_t kMaxFoldedElements = size_t{1} << 22;

// Exporters round constants such as the square root of two to six or seven digits, or to the type.
bool IsNearly(double actual, double expected, gs_type type) {
  const double half_step = type == GS_BFLOAT16 ? 0x1p-8 : 0x1p-11;
  return std::abs(actual - expected) <= (IsHalf(type) ? half_step : 5e-6) * std::abs(expected);
}

bool IsWidening(gs_type from, gs_type to) {
  return IsHalf(from) && (to == GS_FLOAT32 || to == GS_FLOAT64);
}

template <typename T>
T FirstElement(const Constant& constant) {
  T element{};
  std::memcpy(&element, constant.bytes().data(), sizeof(element));
  return element;
}

}  // namespace

Node StandardNode(std::string op, std::vector<ValueId> inputs) {
  return {.op = std::move(op), .opset = kEmittedOpset, .inputs = std::move(inputs)};
}

Node FusedNode(std::string op, std::vector<ValueId> inputs) {
  return {.domain = std::string(kFusedDomain),
          .op = std::move(op),
          .opset = 1,
          .inputs = std::move(inputs)};
}

Node CastNode(ValueId input, gs_type type) {
  constexpr int64_t kOpsetWithBFloat16 = 13;
  Node cast{.op = "Cast", .opset = kOpsetWithBFloat16, .inputs = {input}};
  cast.attributes.SetInt("to", type);
  return cast;
}

Rewriter::Rewriter(Graph& graph, const Placer& placer, Manner manner)
    : graph_(graph),
      placer_(placer),
      manner_(manner),
      producers_(graph.Producers()),
      readers_(graph.values.size()) {
  for (const ValueId id : graph.outputs) ++readers_[id];
  for (const Node& node : graph.nodes) {
    for (const ValueId id : Present(node.inputs)) ++readers_[id];
  }
}

void Rewriter::Apply(Graph& graph, const Placer& placer, const Rule& rule, Manner manner) {
  Rewriter rewriter(graph, placer, manner);
  const size_t count = graph.nodes.size();
  for (size_t step = 0; step < count; ++step) {
    rewriter.Try(rule, manner.backward ? count - 1 - step : step);
  }
  rewriter.InsertEmitted();
  if (!manner.keeps_folded_nodes) graph.RemoveDeadNodes();
}

void Rewriter::Try(const Rule& rule, size_t index) {
  const Node& root = graph_.nodes[index];
  if (root.outputs.size() != 1 || IsDead(root) || !MayFuse(root)) return;
  root_ = index;
  emit_failed_ = false;
  if (std::optional<Node> replacement = rule(*this, root); replacement && !emit_failed_) {
    replacement->name = root.name;
    replacement->index = root.index;
    replacement->outputs.resize(std::max<size_t>(replacement->outputs.size(), 1));
    replacement->outputs[0] = root.outputs[0];
    if (MayReplaceRoot(*replacement)) ReplaceRoot(std::move(*replacement));
  }
  emitted_.resize(kept_);
}

void Rewriter::InsertEmitted() {
  if (emitted_.empty()) return;
  // Values are numbered as they are emitted.
  std::ranges::sort(emitted_, {},
                    [](const Emitted& each) { return std::pair(each.root, each.node.outputs[0]); });
  std::vector<Node> nodes;
  auto next = emitted_.begin();
  for (size_t index = 0; index < graph_.nodes.size(); ++index) {
    for (; next != emitted_.end() && next->root == index; ++next) {
      nodes.push_back(std::move(next->node));
    }
    nodes.push_back(std::move(graph_.nodes[index]));
  }
  graph_.nodes = std::move(nodes);
}

const Node& Rewriter::NodeAt(size_t index) const {
  const size_t count = graph_.nodes.size();
  return index < count ? graph_.nodes[index] : emitted_[index - count].node;
}

// A tagged operator must run as its package wrote it. A fused one only grows, and keeps its tag.
bool Rewriter::MayFuse(const Node& node) const {
  return placer_.target().registry().IsStandard(node) || node.domain == kFusedDomain;
}

std::optional<gs_tensor> Rewriter::InferIfClaimed(const Node& node) const {
  LoadTimeNode bound(graph_, node);
  const gs_operator* op =
      WithContext([&] { return &placer_.target().registry().OperatorFor(node); }, node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue || !IsValueInput(*op, i)) continue;
    if (const ConstantPtr& elements = value(node.inputs[i]).constant) bound.Supply(i, elements);
  }
  try {
    ShapeFunction(*op, bound.get()).Infer(bound.get());
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!placer_.Find(graph_, node, bound.get())) return std::nullopt;
  return bound.output(0);
}

bool Rewriter::MayReplaceRoot(const Node& replacement) const {
  const auto is_read = [&](ValueId id) {
    return IsReadBeforeRoot(id) || std::ranges::count(replacement.inputs, id) > 0;
  };
  if (std::ranges::any_of(std::span(replacement.outputs).subspan(1), is_read)) return false;
  const std::optional<gs_tensor> result = InferIfClaimed(replacement);
  // A scalar of shape [1, 1, 1] in the pattern may have added axes that the fused node does not.
  const Value& original = value(replacement.outputs[0]);
  return result && result->type == original.type &&
         std::ranges::equal(result->shape, original.shape, MayBeEqual) &&
         !TakesFromAccelerator(replacement);
}

// The work goes where the last new node that computes goes. Those before it prepare its inputs.
bool Rewriter::TakesFromAccelerator(const Node& replacement) const {
  if (!placer_.has_accelerator() || manner_.may_leave_accelerator) return false;
  const auto is_accelerated = [&](const Node* node) {
    return placer_.Accelerates(graph_, *node, LoadTimeNode(graph_, *node).get());
  };
  const Node* worker = &replacement;
  for (size_t i = emitted_.size(); i > kept_ && !placer_.Computes(graph_, *worker); --i) {
    worker = &emitted_[i - 1].node;
  }
  return !is_accelerated(worker) && std::ranges::any_of(DisplacedBy(replacement), is_accelerated);
}

// Root, and the nodes that would die with it.
std::vector<const Node*> Rewriter::DisplacedBy(const Node& replacement) const {
  std::unordered_map<ValueId, size_t> readers;  // Those that differ from readers_.
  const auto readers_of = [&](ValueId id) -> size_t& {
    return readers.try_emplace(id, readers_[id]).first->second;
  };
  for (const ValueId id : Present(replacement.inputs)) ++readers_of(id);
  for (size_t i = kept_; i < emitted_.size(); ++i) {
    for (const ValueId id : Present(emitted_[i].node.inputs)) ++readers_of(id);
  }
  const auto is_unread = [&](ValueId id) { return readers_of(id) == 0; };
  std::vector<const Node*> displaced{&graph_.nodes[root_]};
  for (size_t i = 0; i < displaced.size(); ++i) {
    for (const ValueId id : Present(displaced[i]->inputs)) {
      if (--readers_of(id) > 0 || producers_[id] == kNoNode) continue;
      const Node& producer = NodeAt(producers_[id]);
      if (std::ranges::all_of(Present(producer.outputs), is_unread)) displaced.push_back(&producer);
    }
  }
  return displaced;
}

bool Rewriter::IsReadBeforeRoot(ValueId id) const {
  if (producers_[id] >= graph_.nodes.size()) return true;
  const auto reads = [&](const Node& node) {
    return std::ranges::count(node.inputs, id) > 0 && !IsDead(node);
  };
  return std::ranges::any_of(std::span(graph_.nodes).first(root_).subspan(producers_[id]), reads) ||
         std::ranges::any_of(emitted_, reads, &Emitted::node);
}

void Rewriter::ReplaceRoot(Node replacement) {
  const auto hold = [&](const Node& node) {
    for (const ValueId id : Present(node.inputs)) ++readers_[id];
  };
  hold(replacement);
  for (size_t i = emitted_.size(); i-- > kept_;) {
    if (!IsDead(emitted_[i].node)) hold(emitted_[i].node);
  }
  kept_ = emitted_.size();

  for (const ValueId id : std::span(replacement.outputs).subspan(1)) {
    Node& former = graph_.nodes[std::exchange(producers_[id], root_)];
    std::ranges::replace(former.outputs, id, kNoValue);
    if (IsDead(former)) Release(former.inputs);
  }
  Release(std::exchange(graph_.nodes[root_], std::move(replacement)).inputs);
}

void Rewriter::Release(std::vector<ValueId> dropped) {
  while (!dropped.empty()) {
    const ValueId id = dropped.back();
    dropped.pop_back();
    if (id == kNoValue || --readers_[id] > 0 || producers_[id] == kNoNode) continue;
    const Node& producer = NodeAt(producers_[id]);
    if (IsDead(producer))
      dropped.insert(dropped.end(), producer.inputs.begin(), producer.inputs.end());
  }
}

bool Rewriter::IsDead(const Node& node) const {
  return std::ranges::all_of(Present(node.outputs), [&](ValueId id) { return readers_[id] == 0; });
}

const Node* Rewriter::Producer(ValueId id, std::string_view op, std::string_view domain) const {
  if (id == kNoValue || producers_[id] == kNoNode) return nullptr;
  const Node& node = NodeAt(producers_[id]);
  return node.op == op && node.domain == domain && MayFuse(node) ? &node : nullptr;
}

const Node* Rewriter::SoleProducer(ValueId id, std::string_view op, std::string_view domain) const {
  return id != kNoValue && readers_[id] == 1 ? Producer(id, op, domain) : nullptr;
}

const Node* Rewriter::EmittedReader(ValueId id, std::string_view op) const {
  for (const Emitted& each : emitted_) {
    if (each.node.op == op && each.node.input(0) == id && !IsDead(each.node)) return &each.node;
  }
  return nullptr;
}

ValueId Rewriter::Operand(ValueId id, std::string_view op) const {
  const Node* node = Producer(id, op);
  return node != nullptr ? node->input(0) : kNoValue;
}

std::vector<std::array<ValueId, 2>> Rewriter::Commuted(ValueId id, std::string_view op) const {
  const Node* node = Producer(id, op);
  if (node == nullptr) return {};
  return {{node->input(0), node->input(1)}, {node->input(1), node->input(0)}};
}

ValueId Rewriter::BeforeRounding(ValueId id) const {
  const ValueId source = Operand(id, "Cast");
  return source != kNoValue && IsWidening(value(id).type, value(source).type) ? source : id;
}

ValueId Rewriter::BeforeWidening(ValueId id) const {
  const ValueId source = Operand(id, "Cast");
  return source != kNoValue && IsWidening(value(source).type, value(id).type) ? source : id;
}

std::optional<float> Rewriter::Scalar(ValueId id) const {
  if (id == kNoValue) return std::nullopt;
  const Value& scalar = value(id);
  if (!scalar.constant || ElementCount(scalar.shape) != 1) return std::nullopt;
  switch (scalar.type) {
    case GS_FLOAT32: return FirstElement<float>(*scalar.constant);
    case GS_FLOAT16: return FromFloat16(FirstElement<uint16_t>(*scalar.constant));
    case GS_BFLOAT16: return FromBfloat16(FirstElement<uint16_t>(*scalar.constant));
    case GS_FLOAT64:  // Attributes are floats, and only a result of 16 bits cannot tell.
      if (!IsHalf(value(graph_.nodes[root_].outputs[0]).type)) return std::nullopt;
      return static_cast<float>(FirstElement<double>(*scalar.constant));
    default: return std::nullopt;
  }
}

bool Rewriter::IsScalar(ValueId id, double expected) const {
  const std::optional<float> scalar = Scalar(id);
  return scalar && *scalar == expected;
}

std::optional<std::pair<float, float>> Rewriter::ClipBounds(const Node& clip) const {
  if (!clip.Is("Clip")) return std::nullopt;
  const auto op = DefinitionOf<ops::Clip>(clip);
  const auto bound = [&](size_t input, float absent) {
    return clip.input(input) == kNoValue ? std::optional(absent) : Scalar(clip.input(input));
  };
  const std::optional<float> lowest = bound(ops::Clip::kMin, op.min.value_or(-FLT_MAX));
  const std::optional<float> highest = bound(ops::Clip::kMax, op.max.value_or(FLT_MAX));
  if (!lowest || !highest || std::isnan(*lowest) || std::isnan(*highest)) return std::nullopt;
  return std::pair(*lowest, *highest);
}

std::optional<gs_shape> Rewriter::Sizes(ValueId id) const {
  if (id == kNoValue || value(id).type != GS_INT64) return std::nullopt;
  const ConstantPtr& elements = value(id).constant ? value(id).constant : value(id).symbolic;
  gs_shape sizes{};
  if (!elements || elements->bytes().size() > sizeof(sizes.sizes)) return std::nullopt;
  sizes.rank = elements->bytes().size() / sizeof(int64_t);
  std::ranges::copy(elements->bytes(), reinterpret_cast<std::byte*>(sizes.sizes));
  return sizes;
}

std::optional<int64_t> Rewriter::Integer(ValueId id) const {
  const std::optional<gs_shape> list = Sizes(id);
  if (!list || list->rank != 1 || !value(id).constant) return std::nullopt;
  return list->sizes[0];
}

std::optional<gs_shape> Rewriter::Request(const Node& reshape) const {
  std::optional<gs_shape> request = Sizes(reshape.input(1));
  if (!request || DefinitionOf<ops::Reshape>(reshape).allows_zero) return request;
  for (size_t axis = 0; axis < request->rank; ++axis) {
    if (request->sizes[axis] != 0) continue;
    request->sizes[axis] = value(reshape.input(0)).shape.sizes[axis];
    if (request->sizes[axis] == GS_UNKNOWN_SIZE) return std::nullopt;
  }
  return request;
}

bool Rewriter::Requests(const Node& reshape, const gs_shape& wanted) const {
  const std::optional<gs_shape> request = Request(reshape);
  return request &&
         std::equal(begin(*request), end(*request), begin(wanted), end(wanted),
                    [](int64_t size, int64_t other) { return size == other || size == -1; });
}

std::optional<std::pair<ValueId, float>> Rewriter::Scaled(ValueId id) const {
  for (const auto& [x, factor] : Commuted(id, "Mul")) {
    if (const auto scalar = Scalar(factor)) return std::pair(x, *scalar);
  }
  if (const Node* quotient = Producer(id, "Div")) {
    if (const auto scalar = Scalar(quotient->input(1))) {
      return std::pair(quotient->input(0), 1 / *scalar);
    }
  }
  return std::nullopt;
}

ValueId Rewriter::ScaledBy(ValueId id, double factor) const {
  const auto scaled = Scaled(id);
  return scaled && IsNearly(scaled->second, factor, value(id).type) ? scaled->first : kNoValue;
}

ValueId Rewriter::ShiftedBy(ValueId id, double term) const {
  for (const auto& [x, other] : Commuted(id, "Add")) {
    if (IsScalar(other, term)) return x;
  }
  return kNoValue;
}

ValueId Rewriter::AsVector(ValueId id, int64_t size) {
  if (id == kNoValue || !value(id).constant || rank(id) == 0) return kNoValue;
  Value vector = value(id);
  if (vector.shape.sizes[rank(id) - 1] != size ||
      ElementCount(vector.shape, 0, rank(id) - 1) != 1) {
    return kNoValue;
  }
  if (rank(id) == 1) return id;
  vector.shape = MakeShape({size});
  return Track(graph_.Add(std::move(vector)));
}

ValueId Rewriter::As(gs_type type, ValueId id) {
  return id == kNoValue || value(id).type == type ? id : Emit(CastNode(id, type));
}

ValueId Rewriter::AddFloats(const std::string& name, const std::vector<float>& elements,
                            gs_type type) {
  return As(type, Track(graph_.AddConstant(name, elements)));
}

ValueId Rewriter::AddIntegers(const std::vector<int64_t>& elements) {
  return Track(graph_.AddConstant(StrCat(graph_.nodes[root_].name, "/integers"), elements));
}

ValueId Rewriter::Emit(Node node, std::optional<gs_shape> known) {
  const Node& root = graph_.nodes[root_];
  node.name = StrCat(root.name, '/', node.op, '#', graph_.values.size());
  node.index = root.index;
  const ValueId id = Track(graph_.Add({.name = node.name}));
  node.outputs = {id};
  const std::optional<gs_tensor> result = emit_failed_ ? std::nullopt : InferIfClaimed(node);
  if (!result) {
    emit_failed_ = true;
    return kNoValue;
  }
  Value& output = graph_.values[id];
  output.type = result->type;
  output.shape = known.value_or(result->shape);

  const auto is_constant = [&](ValueId input) { return value(input).constant != nullptr; };
  if (!HasFlag(placer_.target().registry().OperatorFor(node), GS_OPERATOR_NEVER_FOLDED) &&
      std::ranges::all_of(Present(node.inputs), is_constant) && IsStatic(output.shape) &&
      ElementCount(output.shape) <= kMaxFoldedElements) {
    if (const auto folded = Evaluate(graph_, node, placer_.target()); !folded.empty()) {
      output.constant = folded[0];
      return id;
    }
  }
  producers_[id] = graph_.nodes.size() + emitted_.size();
  emitted_.push_back({std::move(node), root_});
  return id;
}

ValueId Rewriter::Track(ValueId added) {
  producers_.push_back(kNoNode);
  readers_.push_back(0);
  return added;
}

}  // namespace gs::lowering
