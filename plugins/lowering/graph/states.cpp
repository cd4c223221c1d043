#include "graph/states.hpp"

#include "gearshift/ops/define.hpp"
#include "gearshift/ops/state.hpp"
#include "graph/node_binding.hpp"

namespace gs::lowering {
namespace {

bool DeclaresState(const Node& node) { return node.domain == "gearshift" && node.op == "State"; }

void DeclareState(Graph& graph, const Node& node) {
  LoadTimeNode bound(graph, node);
  const gs::Node described(bound.get());
  ops::Checked<ops::State>(described).Infer(described);
  const gs_tensor& state = bound.output(0);
  Value& value = graph.values[node.outputs[0]];
  value = {.name = value.name, .type = state.type, .shape = state.shape, .is_state = true};
}

}  // namespace

void DeclareStates(Graph& graph, Refusals& refusals) {
  for (const Node& node : graph.nodes) {
    if (DeclaresState(node)) refusals.Attempt(node, [&] { DeclareState(graph, node); });
  }
  std::erase_if(graph.nodes, DeclaresState);
  graph.ForEachNode([](const Node& node) {
    RequireSupport(!DeclaresState(node), node, ": the body of If, Loop or Scan cannot have state");
  });
}

}  // namespace gs::lowering
