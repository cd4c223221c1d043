#include "passes/open_ranks.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "gearshift/ops/define.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "gearshift/ops/movement/squeeze.hpp"
#include "graph/control_layout.hpp"
#include "graph/forms.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

// With more inputs of open rank than this, one choice that fits is sought, to learn the types.
constexpr size_t kMaxExhaustedInputs = 3;
constexpr size_t kMaxSoughtChoices = 100'000;

std::vector<size_t> InputsOfOpenLength(const Graph& graph, const Node& node,
                                       const gs_operator& op) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    const Value& value = graph.values[node.inputs[i]];
    const bool gives_axes =
        IsValueInput(op, i) || (node.Is("GatherND") && i == ops::GatherND::kIndices);
    if (gives_axes && Contains(ops::kIndexTypes, value.type) && SizeFromEnd(value.shape, 1) < 0) {
      inputs.push_back(i);
    }
  }
  return inputs;
}

// Counts like an odometer. False once it has gone round.
bool NextChoice(std::vector<size_t>& ranks, size_t lowest, size_t highest) {
  for (size_t& rank : ranks) {
    if (rank++ < highest) return true;
    rank = lowest;
  }
  return false;
}

class RankProbe {
 public:
  RankProbe(const Graph& graph, const Node& node, const gs_operator& op, LoadTimeNode& bound)
      : node_(node),
        bound_(bound),
        shape_function_(op, bound.get()),
        lists_(InputsOfOpenLength(graph, node, op)) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && graph.values[node.inputs[i]].any_rank) open_.push_back(i);
    }
  }

  ProbedOutputs Run() && {
    const bool is_exhaustive = open_.size() <= kMaxExhaustedInputs;
    is_exhaustive ? TryAll() : SeekOne();
    if (types_.empty()) {
      Fail(failure_->code, open_.empty() ? "" : "no rank of its inputs fits: ", failure_->message);
    }
    ProbedOutputs result;
    for (size_t i = 0; i < types_.size(); ++i) {
      const bool is_certain = is_exhaustive && !needs_lengths_;
      result.forms.push_back(FormOf(types_[i], is_certain ? shapes_[i] : std::nullopt));
    }
    if (!needs_lengths_) return result;
    for (const size_t i : lists_) result.deciders.push_back(node_.inputs[i]);
    return result;
  }

 private:
  static constexpr gs_code kFitting = 0;

  void TryAll() {
    std::vector<size_t> ranks(open_.size());
    do {
      Try(ranks);
    } while (!needs_lengths_ && NextChoice(ranks, 0, GS_MAX_RANK));
  }

  void SeekOne() {
    for (size_t rank = 0; rank <= GS_MAX_RANK && types_.empty(); ++rank) {
      Try(std::vector(open_.size(), rank));
    }
    SeekBetween(1, 3);  // The commonest, of which there are few enough for ten inputs.
    SeekBetween(0, 4);
  }

  void SeekBetween(size_t lowest, size_t highest) {
    std::vector ranks(open_.size(), lowest);
    for (size_t tries = 0; tries < kMaxSoughtChoices && types_.empty(); ++tries) {
      if (!NextChoice(ranks, lowest, highest)) return;
      Try(ranks);
    }
  }

  void Try(const std::vector<size_t>& ranks) {
    for (size_t i = 0; i < open_.size(); ++i) {
      bound_.input(open_[i]).shape = ops::UnknownShape(ranks[i]);
    }
    if (Infer() != GS_UNSUPPORTED || lists_.empty()) return;
    for (int64_t length = 0; length <= GS_MAX_RANK && !needs_lengths_; ++length) {
      SetLengths(length);
      needs_lengths_ = Infer() == kFitting;
    }
    SetLengths(GS_UNKNOWN_SIZE);
  }

  void SetLengths(int64_t length) {
    for (const size_t i : lists_) {
      gs_shape& shape = bound_.input(i).shape;
      if (shape.rank > 0) shape.sizes[shape.rank - 1] = length;
    }
  }

  gs_code Infer() {
    if (OwnedStatus failure(Guard([&] { shape_function_.Infer(bound_.get()); })); failure) {
      const gs_code code = failure->code;
      if (!failure_) failure_ = std::move(failure);
      return code;
    }
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      const gs_tensor& output = bound_.output(i);
      Require(output.shape.rank <= GS_MAX_RANK, "the operator gives no shape for output ", i);
      if (i == types_.size()) {
        types_.push_back(output.type);
        shapes_.emplace_back(output.shape);
      }
      Loosen(shapes_[i], output.shape);
    }
    return kFitting;
  }

  const Node& node_;
  LoadTimeNode& bound_;
  ShapeFunction shape_function_;
  std::vector<size_t> lists_;  // Both hold the numbers of inputs.
  std::vector<size_t> open_;

  std::vector<gs_type> types_;  // Empty until a choice fits.
  std::vector<std::optional<gs_shape>> shapes_;
  bool needs_lengths_ = false;
  OwnedStatus failure_;
};

// If, Loop and the operators on items take any rank as they are.
bool MeetsOpenRank(const Graph& graph, const Node& node) {
  const auto is_open = [&](ValueId id) { return graph.values[id].any_rank; };
  const auto is_typed = [&](ValueId id) { return graph.values[id].type != 0; };
  return (std::ranges::any_of(Present(node.inputs), is_open) ||
          std::ranges::any_of(Present(node.outputs), is_open)) &&
         std::ranges::all_of(Present(node.outputs), is_typed) && node.bodies.empty() &&
         !TouchesItems(graph, node);
}

// Nodes on their way into one ByRank node.
class RankGroup {
 public:
  explicit RankGroup(const Graph& outer) : outer_(outer) {}

  bool Gives(ValueId id) const { return results_.contains(id); }

  void Add(Node node) {
    for (ValueId& id : node.inputs) {
      if (id == kNoValue) continue;
      if (Gives(id)) ++results_[id];
      if (!inner_ids_.contains(id) && !outer_.values[id].constant) inputs_.push_back(id);
      id = InnerId(id);
    }
    for (ValueId& id : node.outputs) {
      if (id == kNoValue) continue;
      results_[id] = 0;
      id = InnerId(id);
    }
    body_.nodes.push_back(std::move(node));
  }

  // Leaves the group empty. `readers` counts those of each value, within the group too.
  void MoveInto(std::vector<Node>& nodes, const std::vector<size_t>& readers,
                const std::unordered_set<ValueId>& deciders) {
    if (body_.nodes.empty()) return;
    Node node = FusedNode("ByRank", std::exchange(inputs_, {}));
    node.name = body_.nodes.front().name + "/ByRank";
    node.index = body_.nodes.front().index;
    std::vector<int64_t> lengths;
    for (const ValueId id : node.inputs) {
      if (deciders.contains(id)) lengths.push_back(std::ssize(body_.inputs));
      body_.inputs.push_back(inner_ids_.at(id));
    }
    node.attributes.SetInts(kByLength, std::move(lengths));
    for (const auto& [id, inner_readers] : std::exchange(results_, {})) {
      if (readers[id] == inner_readers) continue;
      node.outputs.push_back(id);
      body_.outputs.push_back(inner_ids_.at(id));
    }
    inner_ids_.clear();
    node.bodies.push_back({"body", std::exchange(body_, {})});
    nodes.push_back(std::move(node));
  }

 private:
  ValueId InnerId(ValueId id) {
    const auto [inner, is_new] = inner_ids_.emplace(id, body_.values.size());
    if (is_new) {
      const Value& value = outer_.values[id];
      Value& copy = body_.values.emplace_back(FormOf(value));
      copy.name = value.name;
      copy.constant = value.constant;
    }
    return inner->second;
  }

  const Graph& outer_;
  Graph body_;
  std::vector<ValueId> inputs_;
  std::map<ValueId, size_t> results_;  // With the number of their readers in the group.
  std::unordered_map<ValueId, ValueId> inner_ids_;
};

}  // namespace

bool MayLackLength(const Graph& graph, const Node& node, const gs_operator& op) {
  return !InputsOfOpenLength(graph, node, op).empty();
}

ProbedOutputs ProbeRanks(const Graph& graph, const Node& node, const gs_operator& op,
                         LoadTimeNode& bound) {
  return RankProbe(graph, node, op, bound).Run();
}

bool ExpandOpenSqueeze(const Expansion& expansion, const Node& node) {
  Graph& graph = expansion.graph();
  if (!node.Is("Squeeze")) return false;
  const LoadTimeNode bound(graph, node);
  const gs::Node described(bound.get());
  const IntList axes = ops::Checked<ops::Squeeze>(described).definition.axes.Read(described);
  if (axes.length() != 0 || IsStatic(described.input(0).shape)) return false;

  const ValueId sizes = expansion.Emit("Shape", {node.inputs[0]});
  const ValueId is_one = expansion.Emit("Equal", {sizes, expansion.Scalar(graph, int64_t{1})});
  const ValueId kept = expansion.Emit("Compress", {sizes, expansion.Emit("Not", {is_one})});
  expansion.Give(node.outputs[0], "Reshape", {node.inputs[0], kept},
                 Attributes().SetInt("allowzero", 1));
  return true;
}

void SetAsideOpenRanks(Graph& graph, const std::unordered_set<ValueId>& deciders) {
  if (deciders.empty() && std::ranges::none_of(graph.values, &Value::any_rank)) return;
  const std::vector<size_t> readers = graph.CountReaders();
  RankGroup group(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool joins = MeetsOpenRank(graph, node);
    // A length can choose a program only if it is known when the group starts.
    const auto must_come_first = [&](ValueId id) {
      return group.Gives(id) && (!joins || deciders.contains(id));
    };
    if (std::ranges::any_of(node.inputs, must_come_first)) {
      group.MoveInto(graph.nodes, readers, deciders);
    }
    joins ? group.Add(std::move(node)) : graph.nodes.push_back(std::move(node));
  }
  group.MoveInto(graph.nodes, readers, deciders);
}

}  // namespace gs::lowering
