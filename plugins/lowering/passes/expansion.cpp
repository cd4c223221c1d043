#include "passes/expansion.hpp"

namespace gs::lowering {
namespace {

void AppendToNames(Graph& graph, const std::string& suffix) {
  for (Node& node : graph.nodes) {
    node.name += suffix;
    for (Body& body : node.bodies) AppendToNames(body.graph, suffix);
  }
}

}  // namespace

Node Expansion::Make(Graph& graph, const char* op, std::vector<ValueId> inputs,
                     Attributes attributes) const {
  const std::string name = StrCat(root_.name, '/', op, '#', graph.values.size());
  return {.name = name,
          .op = op,
          .opset = kOpset,
          .inputs = std::move(inputs),
          .outputs = {graph.Add({name})},
          .attributes = std::move(attributes),
          .index = root_.index};
}

ValueId Expansion::Emit(const char* op, std::vector<ValueId> inputs, Attributes attributes) const {
  Node node = Make(graph_, op, std::move(inputs), std::move(attributes));
  const ValueId result = node.outputs[0];
  visit_(std::move(node));
  return result;
}

void Expansion::Give(ValueId output, const char* op, std::vector<ValueId> inputs,
                     Attributes attributes) const {
  Node node = Make(graph_, op, std::move(inputs), std::move(attributes));
  node.outputs[0] = output;
  visit_(std::move(node));
}

std::vector<ValueId> Expansion::Inline(Body body, std::vector<ValueId> inputs,
                                       const std::string& suffix) const {
  Graph& inner = body.graph;
  if (!suffix.empty()) AppendToNames(inner, suffix);
  const auto captured = std::span(root_.inputs).subspan(body.first_capture);
  inputs.insert(inputs.end(), captured.begin(), captured.end());

  std::vector<ValueId> outer_ids(inner.values.size(), kNoValue);
  for (size_t i = 0; i < inner.inputs.size(); ++i) outer_ids[inner.inputs[i]] = inputs[i];
  for (ValueId id = 0; id < outer_ids.size(); ++id) {
    if (outer_ids[id] == kNoValue) outer_ids[id] = graph_.Add(std::move(inner.values[id]));
  }
  const auto move_out = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) id = id == kNoValue ? id : outer_ids[id];
  };
  for (Node& node : inner.nodes) {
    move_out(node.inputs);
    move_out(node.outputs);
    visit_(std::move(node));
  }
  move_out(inner.outputs);
  return std::move(inner.outputs);
}

}  // namespace gs::lowering
