#include "passes/sequences.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/ops/sequences/along_axis.hpp"
#include "graph/control_layout.hpp"
#include "graph/forms.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

// Longer ones stay packed, which keeps the graph small.
constexpr size_t kMaxDissolvedItems = 1024;
constexpr size_t kMaxUnrolledNodes = 4096;

std::optional<int64_t> KnownPosition(const Value& position) {
  if (!position.constant) return std::nullopt;
  const ConstantPtr aligned = Aligned(position.constant, ElementBytes(position.type));
  return ops::IndexAt(MakeTensor(position.type, position.shape, aligned->bytes().data()), 0);
}

void GiveSequence(const Expansion& expansion, ValueId output, std::vector<ValueId> items,
                  gs_type type) {
  if (items.empty()) {
    expansion.Give(output, "SequenceEmpty", {}, Attributes().SetInt("dtype", type));
  } else {
    expansion.Give(output, "SequenceConstruct", std::move(items));
  }
}

void GiveConcat(const Expansion& expansion, const Node& node, std::vector<ValueId> items) {
  Require(!items.empty(), "the sequence is empty");
  const auto concat = DefinitionOf<ops::ConcatFromSequence>(node);
  if (concat.stacks) {
    const ValueId axes = expansion.List(expansion.graph(), {concat.axis});
    for (ValueId& item : items) item = expansion.Emit("Unsqueeze", {item, axes});
  }
  expansion.Give(node.outputs[0], "Concat", std::move(items),
                 Attributes().SetInt("axis", concat.axis));
}

// The list of the parts' sizes, if its length is known and not too great.
ValueId SizesOfParts(const Expansion& expansion, const Node& node) {
  Graph& graph = expansion.graph();
  const ValueId split = node.input(ops::SplitToSequence::kSplit);
  LoadTimeNode bound(graph, node);
  if (split != kNoValue) {
    const Value& given = graph.values[split];
    if (given.shape.rank == 1) {
      if (!IsStatic(given.shape) || ElementCount(given.shape) > kMaxDissolvedItems) return kNoValue;
      return expansion.Emit("Cast", {split}, Attributes().SetInt("to", GS_INT64));
    }
    if (!given.constant) return kNoValue;
    bound.Supply(ops::SplitToSequence::kSplit, given.constant);
  }
  const auto op = DefinitionOf<ops::SplitToSequence>(node);
  const Value& data = graph.values[node.inputs[0]];
  if (data.any_rank || data.shape.sizes[ResolveAxis(op.axis, data.shape.rank)] < 0) return kNoValue;
  std::vector<int64_t> sizes;
  op.ForEachRun(gs::Node(bound.get()), [&](int64_t size, int64_t count) {
    sizes.insert(sizes.end(), std::min(static_cast<size_t>(count), kMaxDissolvedItems + 1), size);
  });
  return sizes.size() <= kMaxDissolvedItems ? expansion.List(graph, sizes) : kNoValue;
}

// Its sequences become captures, of which each iteration takes an item, and it carries its results.
Graph LoopBodyOfMap(const Expansion& expansion, const Node& map) {
  Graph body = map.bodies[0].graph;
  std::vector<ValueId> declared{body.Add({"iteration"}), body.Add({"condition"})};
  for (size_t i = 0; i < map.bodies[0].first_capture; ++i) {
    if (!expansion.graph().values[map.inputs[i]].contents) continue;
    const ValueId whole = body.Add({body.values[body.inputs[i]].name});
    Node take = expansion.Make(body, "SequenceAt", {whole, declared[kLoopCount]});
    take.outputs[0] = std::exchange(body.inputs[i], whole);
    body.nodes.insert(body.nodes.begin(), std::move(take));
  }
  for (ValueId& output : body.outputs) {
    declared.push_back(body.Add({body.values[output].name}));
    body.nodes.push_back(expansion.Make(body, "SequenceInsert", {declared.back(), output}));
    output = body.nodes.back().outputs[0];
  }
  body.inputs.insert(body.inputs.begin(), declared.begin(), declared.end());
  body.outputs.insert(body.outputs.begin(), declared[kLoopCondition]);
  return body;
}

}  // namespace

const KnownSequences::Items* KnownSequences::Find(ValueId id) const {
  const auto found = items_.find(id);
  return found != items_.end() ? &found->second : nullptr;
}

bool KnownSequences::Dissolve(const Expansion& expansion, const Node& node) {
  if (node.op == "SequenceEmpty" || node.op == "SequenceConstruct") {
    items_[node.outputs[0]] = node.inputs;
    return false;  // It dies unless something needs the sequence packed.
  }
  if (node.op == "SplitToSequence") return DissolveSplit(expansion, node);
  if (node.op.starts_with("Optional")) return DissolveOptional(expansion, node);
  const Items* items = Find(node.inputs[0]);
  return items != nullptr && DissolveUse(expansion, node, *items);
}

bool KnownSequences::DissolveSplit(const Expansion& expansion, const Node& node) const {
  const ValueId sizes = SizesOfParts(expansion, node);
  if (sizes == kNoValue) return false;
  const auto op = DefinitionOf<ops::SplitToSequence>(node);
  Node split = expansion.Make(graph_, "Split", {node.inputs[0], sizes},
                              Attributes().SetInt("axis", op.axis));
  split.outputs.resize(ElementCount(graph_.values[sizes].shape));
  for (ValueId& id : split.outputs) id = graph_.Add({split.name});
  Items items = split.outputs;
  if (!items.empty()) expansion.Visit(std::move(split));
  if (op.DropsAxis(gs::Node(LoadTimeNode(graph_, node).get()))) {
    const ValueId axes = expansion.List(graph_, {op.axis});
    for (ValueId& item : items) item = expansion.Emit("Squeeze", {item, axes});
  }
  GiveSequence(expansion, node.outputs[0], std::move(items), graph_.values[node.inputs[0]].type);
  return true;
}

bool KnownSequences::DissolveOptional(const Expansion& expansion, const Node& node) {
  const ValueId input = node.input(0);
  if (node.op == "Optional" && (input == kNoValue || !graph_.values[input].contents)) {
    items_[node.outputs[0]] = input != kNoValue ? Items{input} : Items();
    return false;
  }
  ValueId value = input;  // kNoValue if it has none.
  if (node.op != "Optional" && input != kNoValue &&
      graph_.values[input].contents.value_or(Contents{}).is_optional) {
    const Items* known = Find(input);
    if (known == nullptr) return false;
    value = known->empty() ? kNoValue : known->front();
  }
  if (node.op == "OptionalHasElement") value = expansion.Scalar(graph_, value != kNoValue);
  Require(value != kNoValue, "the optional has no value");
  expansion.Give(node.outputs[0], "Identity", {value});
  return true;
}

bool KnownSequences::DissolveUse(const Expansion& expansion, const Node& node, Items items) const {
  const ValueId output = node.outputs[0];
  if (node.op == "SequenceLength") {
    expansion.Give(output, "Identity", {expansion.Scalar<int64_t>(graph_, std::ssize(items))});
    return true;
  }
  if (node.op == "ConcatFromSequence") {
    GiveConcat(expansion, node, std::move(items));
    return true;
  }
  const bool inserts = node.op == "SequenceInsert";
  const ValueId given = node.input(inserts ? 2 : 1);
  const std::optional<int64_t> position = given != kNoValue ? KnownPosition(graph_.values[given])
                                          : inserts         ? std::ssize(items)
                                                            : -1;
  if (!position || (inserts && items.size() >= kMaxDissolvedItems)) return false;
  const auto place = items.begin() +
                     static_cast<ptrdiff_t>(ops::ResolvePosition(*position, items.size(), inserts));
  if (node.op == "SequenceAt") {
    expansion.Give(output, "Identity", {*place});
    return true;
  }
  const gs_type type = graph_.values[inserts ? node.inputs[1] : *place].type;
  inserts ? items.insert(place, node.inputs[1]) : items.erase(place);
  GiveSequence(expansion, output, std::move(items), type);
  return true;
}

bool KnownSequences::UnrollMap(const Expansion& expansion, const Node& map) const {
  const Body& body = map.bodies[0];
  const Items* first = Find(map.inputs[0]);
  // Only the Loop can tell the types of empty results, and bodies within would multiply.
  if (first == nullptr || first->empty() ||
      first->size() * body.graph.nodes.size() > kMaxUnrolledNodes ||
      !std::ranges::all_of(body.graph.nodes,
                           [](const Node& node) { return node.bodies.empty(); })) {
    return false;
  }
  std::vector<Items> arguments(first->size());
  for (const ValueId id : std::span(map.inputs).first(body.first_capture)) {
    const Items* items = Find(id);
    if (graph_.values[id].contents && (items == nullptr || items->size() != arguments.size())) {
      return false;
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments[i].push_back(items != nullptr ? (*items)[i] : id);
    }
  }
  std::vector<Items> results(map.outputs.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Items outputs = expansion.Inline(body, arguments[i], StrCat('[', i, ']'));
    for (size_t j = 0; j < outputs.size(); ++j) results[j].push_back(outputs[j]);
  }
  for (size_t j = 0; j < results.size(); ++j) {
    expansion.Give(map.outputs[j], "SequenceConstruct", results[j]);
  }
  return true;
}

void KnownSequences::ExpandMap(const Expansion& expansion, const Node& map) const {
  Require(graph_.values[map.inputs[0]].IsSequence(), "input 0 must be a sequence");
  if (UnrollMap(expansion, map)) return;
  // The longest, so that a shorter sequence is an error and none is cut short.
  std::vector<ValueId> lengths;
  for (const ValueId id : std::span(map.inputs).first(map.bodies[0].first_capture)) {
    if (graph_.values[id].contents) lengths.push_back(expansion.Emit("SequenceLength", {id}));
  }
  Node loop = expansion.Make(graph_, "Loop", {expansion.Emit("Max", lengths), kNoValue});
  loop.name = map.name;
  loop.outputs = map.outputs;
  loop.inputs.resize(kFirstCarried + map.outputs.size(), expansion.Emit("SequenceEmpty", {}));
  loop.bodies.push_back({map.bodies[0].name, LoopBodyOfMap(expansion, map), loop.inputs.size()});
  loop.inputs.insert(loop.inputs.end(), map.inputs.begin(), map.inputs.end());
  expansion.Visit(std::move(loop));
}

}  // namespace gs::lowering
