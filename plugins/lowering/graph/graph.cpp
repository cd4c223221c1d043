#include "graph/graph.hpp"

#include <algorithm>

namespace gs::lowering {

void AppendTo(std::string& text, const Node& node) {
  text += StrCat("node '", node.name, "' (", node.QualifiedOp(), ")");
}

ValueId Graph::Add(Value value) {
  values.push_back(std::move(value));
  return values.size() - 1;
}

void Graph::RemoveDeadNodes() {
  std::vector<bool> needed(values.size());
  for (const ValueId id : outputs) needed[id] = true;
  const auto must_be_computed = [&](ValueId id) {
    return id != kNoValue && needed[id] && !values[id].constant;
  };

  std::vector<Node> live;
  for (size_t i = nodes.size(); i-- > 0;) {
    if (std::ranges::none_of(nodes[i].outputs, must_be_computed)) continue;
    for (const ValueId id : Present(nodes[i].inputs)) needed[id] = true;
    live.push_back(std::move(nodes[i]));
  }
  std::ranges::reverse(live);
  nodes = std::move(live);

  for (ValueId id = 0; id < values.size(); ++id) {
    if (!needed[id]) values[id].constant = nullptr;
  }
}

std::vector<size_t> Graph::Producers() const {
  std::vector<size_t> producers(values.size(), kNoNode);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId id : Present(nodes[i].outputs)) producers[id] = i;
  }
  return producers;
}

std::vector<size_t> Graph::CountReaders() const {
  std::vector<size_t> readers(values.size());
  for (const ValueId id : outputs) ++readers[id];
  for (const Node& node : nodes) {
    for (const ValueId id : Present(node.inputs)) ++readers[id];
  }
  return readers;
}

std::vector<std::vector<size_t>> Graph::Predecessors() const {
  const std::vector<size_t> producers = Producers();
  std::vector<std::vector<size_t>> predecessors(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId id : Present(nodes[i].inputs)) {
      if (producers[id] != kNoNode) predecessors[i].push_back(producers[id]);
    }
  }
  return predecessors;
}

void Graph::Reorder(const std::vector<size_t>& order) {
  std::vector<Node> reordered;
  reordered.reserve(order.size());
  for (const size_t i : order) reordered.push_back(std::move(nodes[i]));
  nodes = std::move(reordered);
}

void Graph::KeepConstants() const {
  for (const Value& value : values) {
    if (value.constant) value.constant->bytes();
  }
  for (const Node& node : nodes) {
    for (const Body& body : node.bodies) body.graph.KeepConstants();
  }
}

void Graph::ForEachNode(const std::function<void(const Node&)>& visit) const {
  for (const Node& node : nodes) {
    visit(node);
    for (const Body& body : node.bodies) body.graph.ForEachNode(visit);
  }
}

std::map<std::string, size_t> Graph::CountOperators() const {
  std::map<std::string, size_t> counts;
  ForEachNode([&](const Node& node) { ++counts[node.op]; });
  return counts;
}

}  // namespace gs::lowering
