#include "lower/output_plan.hpp"

namespace gs::lowering {

OutputPlan::OutputPlan(const CompiledGraph& compiled, const Destinations& destinations)
    : callers(destinations.callers) {
  if (destinations.by_output.empty()) return;
  const Graph& graph = compiled.graph();
  const std::vector<size_t> producers = graph.Producers();
  const auto producer = [&](ValueId id) {
    return producers[id] == kNoNode ? nullptr : &compiled.nodes()[producers[id]];
  };
  std::vector<size_t> uses(graph.values.size());
  for (const ValueId id : graph.outputs) ++uses[id];
  for (const Node& node : graph.nodes) {
    for (const ValueId id : Present(node.inputs)) ++uses[id];
  }

  for (const auto& [output, number] : destinations.by_output) {
    const ValueId result = graph.outputs[output];
    if (producer(result) && producer(result)->node->Is("If") && uses[result] == 1) {
      passed_on.emplace(result, number);
      continue;
    }
    // A view's shape must be known when its source is written, and the model declares only Main's.
    ValueId id = result;
    while (destinations.is_main && producer(id) && producer(id)->Has(GS_OPERATOR_VIEW) &&
           producer(id)->is_static) {
      id = producer(id)->node->inputs[0];
    }
    const bool is_written = producer(id) && !producer(id)->result.GetTaskDefs().empty() &&
                            producer(id)->node->QualifiedOp() != "gearshift.Fail";
    if (!is_written || !in_place.emplace(id, number).second) copied.emplace_back(result, number);
  }
}

Destinations OutputPlan::PassedOnBy(const Node& node) const {
  Destinations destinations{.callers = callers};
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const auto found = passed_on.find(node.outputs[i]);
    if (found != passed_on.end()) destinations.by_output.emplace(i, found->second);
  }
  return destinations;
}

}  // namespace gs::lowering
