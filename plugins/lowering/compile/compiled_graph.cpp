#include "compile/compiled_graph.hpp"

#include <algorithm>
#include <utility>

#include "schedule/assign_streams.hpp"
#include "schedule/partition.hpp"

namespace gs::lowering {
namespace {

std::vector<TaskDef> SelectTasks(const Node& node, const gs_node* bound, const Target& target,
                                 bool may_divide) {
  std::vector<TaskDef> tasks;
  if (!NeedsKernel(node, target.registry().OperatorFor(node))) return tasks;
  tasks.push_back(target.SelectTask(node, bound));
  const std::optional<size_t> partner = target.devices().PartnerOf(node.stream);
  if (!may_divide || !partner || (tasks[0].kernel->flags & GS_KERNEL_DIVISIBLE) == 0) return tasks;
  // The part that is handed over comes first, in case the other occupies the dispatcher.
  tasks.push_back(target.SelectTask(node, bound));
  tasks[0].stream = *partner;
  tasks[0].part = 1;
  for (TaskDef& task : tasks) task.part_count = tasks.size();
  return tasks;
}

bool HasStaticPlan(const CompiledNode& compiled) {
  const Node& node = *compiled.node;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (compiled.NeedsRunTimeValue(i)) return false;
  }
  const auto is_static = [&](ValueId id) { return IsStatic(compiled.graph->values[id].shape); };
  return node.bodies.empty() && std::ranges::all_of(Present(node.inputs), is_static) &&
         std::ranges::all_of(Present(node.outputs), is_static);
}

// Only the flow of values orders nodes, so a second reader might come before or after the change.
void RequireOneReaderOfEachState(const Graph& graph, std::span<const CompiledNode> nodes) {
  std::vector<const Node*> readers(graph.values.size());
  for (const CompiledNode& compiled : nodes) {
    const Node& node = *compiled.node;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !compiled.input(i).is_state) continue;
      const std::string& name = compiled.input(i).name;
      Require(!compiled.result.GetTaskDefs().empty() && !compiled.IsValueInput(i), "state '", name,
              "' can only go straight to a kernel, and not to ", node);
      if (const Node* earlier = std::exchange(readers[node.inputs[i]], &node)) {
        Fail(GS_INVALID_ARGUMENT, "state '", name, "' may have one reader, but has ", *earlier,
             " and ", node);
      }
    }
  }
  for (const ValueId id : graph.outputs) {
    Require(!graph.values[id].is_state, "state '", graph.values[id].name, "' cannot be an output");
  }
}

}  // namespace

CompiledGraph::CompiledGraph(std::string name, Graph graph, const Target& target, Role role)
    : name_(std::move(name)), graph_(std::move(graph)), devices_(target.devices()) {
  MarkShapeArithmetic(graph_, target);
  if (role == Role::kMain) {
    Partition(graph_, target);
    AssignStreams(graph_, target);
  }
  const auto select = [&](const Node& node, const gs_node* bound) {
    return SelectTasks(node, bound, target, /*may_divide=*/role == Role::kMain && !node.on_host);
  };
  CompileNodes(target, select, Role::kBody);
}

CompiledGraph::CompiledGraph(std::string name, Graph graph, const Target& target,
                             SelectedTasks& selected)
    : name_(std::move(name)), graph_(std::move(graph)), devices_(target.devices()) {
  const auto take = [&](const Node& node, const gs_node*) {
    return std::move(selected.at(node.name));
  };
  CompileNodes(target, take, selected);
}

template <typename TasksOf, typename BodySetting>
void CompiledGraph::CompileNodes(const Target& target, const TasksOf& tasks_of,
                                 BodySetting&& body_setting) {
  nodes_.reserve(graph_.nodes.size());
  for (const Node& node : graph_.nodes) {
    const auto compile = [&] {
      const LoadTimeNode bound(graph_, node);
      NodeCompileResult result(tasks_of(node, bound.get()));
      CompiledNode& compiled = nodes_.emplace_back(
          CompiledNode{&graph_, &node, &target.registry().OperatorFor(node), std::move(result),
                       std::vector<std::shared_ptr<const Weight>>(node.inputs.size())});
      compiled.is_static = HasStaticPlan(compiled);
      if (node.IsByRank()) return node.bodies[0].graph.KeepConstants();
      for (const Body& body : node.bodies) {
        compiled.bodies.push_back(std::make_shared<CompiledGraph>(
            StrCat(name_, " node ", node.index, ' ', body.name), body.graph, target, body_setting));
      }
    };
    WithContext(compile, node);
  }
  RequireOneReaderOfEachState(graph_, nodes_);
  stream_plan_ = PlanStreams(graph_, nodes_, target.devices());
}

void CompiledGraph::ForEachGraph(const std::function<void(const CompiledGraph&)>& visit) const {
  visit(*this);
  for (const CompiledNode& compiled : nodes_) {
    for (const auto& body : compiled.bodies) body->ForEachGraph(visit);
  }
}

void CompiledGraph::ForEachWeight(const std::function<void(const Weight&)>& visit) const {
  ForEachGraph([&](const CompiledGraph& graph) {
    for (const CompiledNode& compiled : graph.nodes_) {
      for (const auto& weight : compiled.weights) {
        if (weight) visit(*weight);
      }
    }
  });
}

void CompiledGraph::RequestWeights(std::vector<WeightRequest>& requests) {
  for (CompiledNode& compiled : nodes_) {
    for (const auto& body : compiled.bodies) body->RequestWeights(requests);
    if (!compiled.node->bodies.empty()) continue;
    const Device& device = devices_.OfStream(compiled.node->stream);
    const LoadTimeNode bound(graph_, *compiled.node);
    const auto tasks = compiled.result.GetTaskDefs();
    for (size_t i = 0; i < compiled.weights.size(); ++i) {
      if (compiled.node->inputs[i] == kNoValue || !compiled.input(i).constant) continue;
      gs_weight_form form{.struct_size = sizeof(gs_weight_form)};
      if (!tasks.empty() && !compiled.IsValueInput(i) && tasks[0].kernel->describe_weight) {
        const gs_launch launch = tasks[0].LaunchFor(bound.get());
        CallForNode("packing", launch.node, tasks[0].kernel->describe_weight, &launch, i, &form);
      }
      const bool packed = form.layout[0] != '\0';
      Require(!packed || tasks[0].kernel->pack_weight != nullptr, *compiled.node,
              ": its kernel names a layout, but cannot pack a weight");
      const bool read_by_host = compiled.IsValueInput(i) || (compiled.node->on_host && !packed);
      requests.push_back({&compiled.input(i), form, read_by_host, &device, &compiled.weights[i]});
    }
  }
}

void CompiledGraph::CompileRegions() {
  for (const CompiledNode& compiled : nodes_) {
    for (const auto& body : compiled.bodies) body->CompileRegions();
  }
  for (auto first = nodes_.begin(); first != nodes_.end();) {
    const auto last = std::find_if(first, nodes_.end(), [&](const CompiledNode& compiled) {
      return compiled.JoinsStaticModel() != first->JoinsStaticModel();
    });
    regions_.push_back({.nodes = {first, last}});
    first = last;
  }
  FindEscapingValues();

  const auto is_view = [](const CompiledNode& compiled) { return compiled.Has(GS_OPERATOR_VIEW); };
  size_t count = 0;
  for (Region& region : regions_) {
    if (!region.nodes[0].JoinsStaticModel() || std::ranges::all_of(region.nodes, is_view)) continue;
    region.model =
        CompileStaticModel(StrCat(name_, " model ", count++), region.nodes, escapes_, devices_);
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
