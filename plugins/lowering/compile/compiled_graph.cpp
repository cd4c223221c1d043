#include "compile/compiled_graph.hpp"

#include <algorithm>

namespace gs::lowering {
namespace {

constexpr size_t kMaxHostElements = 64;

CompiledNode SelectKernel(const Graph& graph, const Node& node, const Target& target) {
  const LoadTimeNode bound(graph, node);
  const gs_operator& op = target.registry().OperatorFor(node);
  std::vector<TaskDef> tasks;
  if (!HasFlag(op, GS_OPERATOR_VIEW)) tasks.push_back(target.SelectTask(node, bound.get()));
  return {&graph, &node, ShapeFunction(op, bound.get()), NodeCompileResult(std::move(tasks)),
          std::vector<std::shared_ptr<const Weight>>(node.inputs.size())};
}

// Small tensors that derive from shapes and constants alone.
bool IsShapeArithmetic(const CompiledNode& compiled, const std::vector<bool>& on_host) {
  const std::vector<Value>& values = compiled.graph->values;
  const auto is_small = [&](ValueId id) {
    return IsStatic(values[id].shape) && ElementCount(values[id].shape) <= kMaxHostElements;
  };
  const auto is_at_hand = [&](ValueId id) {
    return on_host[id] || (values[id].constant && is_small(id));
  };
  return std::ranges::all_of(Present(compiled.node->outputs), is_small) &&
         (compiled.Has(GS_OPERATOR_SHAPE_ONLY) ||
          std::ranges::all_of(Present(compiled.node->inputs), is_at_hand));
}

bool HasStaticPlan(const CompiledNode& compiled) {
  const Node& node = *compiled.node;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (compiled.NeedsRunTimeValue(i)) return false;
  }
  const auto is_static = [&](ValueId id) { return IsStatic(compiled.graph->values[id].shape); };
  return std::ranges::all_of(Present(node.inputs), is_static) &&
         std::ranges::all_of(Present(node.outputs), is_static);
}

bool JoinsStaticModel(const CompiledNode& compiled) {
  return compiled.is_static && !compiled.on_host;
}

}  // namespace

CompiledGraph::CompiledGraph(std::string name, Graph graph, const Target& target)
    : name_(std::move(name)), graph_(std::move(graph)) {
  std::vector<bool> on_host(graph_.values.size());
  for (const Node& node : graph_.nodes) {
    CompiledNode& compiled =
        nodes_.emplace_back(WithContext([&] { return SelectKernel(graph_, node, target); }, node));
    compiled.on_host = IsShapeArithmetic(compiled, on_host);
    compiled.is_static = HasStaticPlan(compiled);
    for (const ValueId id : Present(node.outputs)) on_host[id] = compiled.on_host;
  }
}

void CompiledGraph::RequestWeights(const Device& device, std::vector<WeightRequest>& requests) {
  for (CompiledNode& compiled : nodes_) {
    const LoadTimeNode bound(graph_, *compiled.node);
    const auto tasks = compiled.result.GetTaskDefs();
    for (size_t i = 0; i < compiled.weights.size(); ++i) {
      if (compiled.node->inputs[i] == kNoValue || !compiled.input(i).constant) continue;
      gs_weight_form form{.struct_size = sizeof(gs_weight_form)};
      if (!tasks.empty() && !compiled.IsValueInput(i) && tasks[0].kernel->describe_weight) {
        const gs_launch launch = tasks[0].LaunchFor(bound.get(), device);
        tasks[0].kernel->describe_weight(&launch, i, &form);
      }
      const bool packed = form.layout[0] != '\0';
      Require(!packed || tasks[0].kernel->pack_weight != nullptr, *compiled.node,
              ": its kernel names a layout, but cannot pack a weight");
      const bool read_by_host = compiled.IsValueInput(i) || (compiled.on_host && !packed);
      requests.push_back({&compiled.input(i), form, read_by_host, &compiled.weights[i]});
    }
  }
}

void CompiledGraph::CompileRegions(const Device& device) {
  for (auto first = nodes_.begin(); first != nodes_.end();) {
    const auto last = std::find_if(first, nodes_.end(), [&](const CompiledNode& compiled) {
      return JoinsStaticModel(compiled) != JoinsStaticModel(*first);
    });
    regions_.push_back({.nodes = {first, last}});
    first = last;
  }
  FindEscapingValues();

  const auto is_view = [](const CompiledNode& compiled) { return compiled.Has(GS_OPERATOR_VIEW); };
  size_t count = 0;
  for (Region& region : regions_) {
    if (!JoinsStaticModel(region.nodes[0]) || std::ranges::all_of(region.nodes, is_view)) continue;
    region.model =
        CompileStaticModel(StrCat(name_, " model ", count++), region.nodes, escapes_, device);
  }
}

void CompiledGraph::FindEscapingValues() {
  escapes_.resize(graph_.values.size());
  std::vector<bool> read_later(graph_.values.size());
  for (const ValueId id : graph_.outputs) read_later[id] = true;
  for (size_t r = regions_.size(); r-- > 0;) {
    const std::span<const CompiledNode> nodes = regions_[r].nodes;
    for (size_t i = nodes.size(); i-- > 0;) {
      const Node& node = *nodes[i].node;
      for (const ValueId id : Present(node.outputs)) {
        escapes_[id] = read_later[id];
        // A view has no memory but its source's.
        if (escapes_[id] && nodes[i].Has(GS_OPERATOR_VIEW)) read_later[node.inputs[0]] = true;
      }
    }
    for (const CompiledNode& compiled : nodes) {
      for (const ValueId id : Present(compiled.node->inputs)) read_later[id] = true;
    }
  }
}

}  // namespace gs::lowering
