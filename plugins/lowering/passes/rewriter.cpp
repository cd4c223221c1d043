#include "passes/rewriter.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace gs::lowering {
namespace {

// Exporters round constants such as the square root of two to six or seven digits.
bool IsNearly(double actual, double expected) {
  return std::abs(actual - expected) <= 5e-6 * std::abs(expected);
}

}  // namespace

Rewriter::Rewriter(Graph& graph, const Target& target)
    : graph_(graph), target_(target), producers_(graph.Producers()), readers_(graph.values.size()) {
  for (const ValueId id : graph.outputs) ++readers_[id];
  for (const Node& node : graph.nodes) {
    for (const ValueId id : Present(node.inputs)) ++readers_[id];
  }
}

void Rewriter::Apply(Graph& graph, const Target& target, Rule rule, Direction direction) {
  Rewriter rewriter(graph, target);
  const size_t count = graph.nodes.size();
  for (size_t step = 0; step < count; ++step) {
    const size_t index = direction == Direction::kForward ? step : count - 1 - step;
    const Node& root = graph.nodes[index];
    if (root.outputs.size() != 1 || rewriter.IsDead(root) || !rewriter.MayFuse(root)) continue;
    std::optional<Node> replacement = rule(rewriter, root);
    if (!replacement) continue;
    replacement->name = root.name;
    replacement->index = root.index;
    replacement->outputs = root.outputs;
    if (rewriter.IsClaimed(*replacement)) rewriter.Replace(index, std::move(*replacement));
  }
  graph.RemoveDeadNodes();
}

// A tagged operator must run as its package wrote it. A fused one only grows, and keeps its tag.
bool Rewriter::MayFuse(const Node& node) const {
  return target_.registry().IsStandard(node) || node.domain == kFusedDomain;
}

bool Rewriter::IsClaimed(const Node& replacement) const {
  LoadTimeNode bound(graph_, replacement);
  const gs_operator* op =
      WithContext([&] { return &target_.registry().OperatorFor(replacement); }, replacement);
  try {
    ShapeFunction(*op, bound.get()).Infer(bound.get());
    target_.RequireClaim(replacement, bound.get());
  } catch (const Error&) {
    return false;
  }
  // A scalar of shape [1, 1, 1] in the pattern may have added axes that the fused node does not.
  const Value& original = value(replacement.outputs[0]);
  return bound.output(0).type == original.type && bound.output(0).shape.rank == original.shape.rank;
}

void Rewriter::Replace(size_t index, Node replacement) {
  for (const ValueId id : Present(replacement.inputs)) ++readers_[id];
  std::vector<ValueId> dropped = std::exchange(graph_.nodes[index], std::move(replacement)).inputs;
  while (!dropped.empty()) {
    const ValueId id = dropped.back();
    dropped.pop_back();
    if (id == kNoValue || --readers_[id] > 0 || producers_[id] == kNoNode) continue;
    const Node& producer = graph_.nodes[producers_[id]];
    if (IsDead(producer))
      dropped.insert(dropped.end(), producer.inputs.begin(), producer.inputs.end());
  }
}

bool Rewriter::IsDead(const Node& node) const {
  return std::ranges::all_of(Present(node.outputs), [&](ValueId id) { return readers_[id] == 0; });
}

const Node* Rewriter::Producer(ValueId id, std::string_view op, std::string_view domain) const {
  if (id == kNoValue || producers_[id] == kNoNode) return nullptr;
  const Node& node = graph_.nodes[producers_[id]];
  return node.op == op && node.domain == domain && MayFuse(node) ? &node : nullptr;
}

const Node* Rewriter::SoleProducer(ValueId id, std::string_view op, std::string_view domain) const {
  return id != kNoValue && readers_[id] == 1 ? Producer(id, op, domain) : nullptr;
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

std::optional<float> Rewriter::Scalar(ValueId id) const {
  if (id == kNoValue) return std::nullopt;
  const Value& scalar = value(id);
  if (!scalar.constant || scalar.type != GS_FLOAT32 || ElementCount(scalar.shape) != 1) {
    return std::nullopt;
  }
  float element = 0;
  std::memcpy(&element, scalar.constant->bytes().data(), sizeof(element));
  return element;
}

bool Rewriter::IsScalar(ValueId id, double expected) const {
  const std::optional<float> scalar = Scalar(id);
  return scalar && *scalar == expected;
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
  return scaled && IsNearly(scaled->second, factor) ? scaled->first : kNoValue;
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

ValueId Rewriter::AddConstant(const std::string& name, const std::vector<float>& elements) {
  return Track(graph_.AddConstant(name, elements));
}

ValueId Rewriter::Track(ValueId added) {
  producers_.push_back(kNoNode);
  readers_.push_back(0);
  return added;
}

}  // namespace gs::lowering
