#include "cache/soundness.hpp"

#include <algorithm>

#include "graph/control_layout.hpp"

namespace gs::lowering {
namespace {

bool MayBeAlike(const Value& value, gs_type type, const gs_shape& shape) {
  const auto may_be_equal = [](int64_t a, int64_t b) { return a == b || a < 0 || b < 0; };
  return value.type == type && std::ranges::equal(value.shape, shape, may_be_equal);
}

void RequireSoundValue(const Value& value, const Devices& devices) {
  gs_shape known = value.shape;
  std::replace_if(known.sizes, known.sizes + known.rank, [](int64_t size) { return size < 0; }, 1);
  const size_t bytes = ByteSize(value.type, known);
  Require(ElementBytes(value.type) > 0 &&
              (!value.constant || (known == value.shape && value.constant->size() == bytes)),
          "'", value.name, "' has a wrong type or size");
  Require(!value.is_state || (!value.constant && known == value.shape && bytes > 0), "'",
          value.name, "' cannot be a state");
  Require(!value.on_accelerator || devices.accelerator() != nullptr, "it needs an accelerator");
}

void RequireSoundByRank(const Node& node) {
  const Graph& body = node.bodies[0].graph;
  const auto is_present = [](ValueId id) { return id != kNoValue; };
  Require(node.bodies.size() == 1 && node.bodies[0].first_capture == 0 &&
              body.inputs.size() == node.inputs.size() &&
              body.outputs.size() == node.outputs.size() &&
              std::ranges::all_of(node.inputs, is_present) &&
              std::ranges::all_of(node.outputs, is_present) &&
              std::ranges::all_of(body.nodes, [](const Node& each) { return each.bodies.empty(); }),
          "its body does not fit it");
}

void RequireSoundBodies(const Node& node) {
  const bool is_if = node.Is("If");
  Require(node.bodies.size() == (is_if ? 2 : 1) && (is_if || node.Is("Loop")),
          "it has the wrong number of bodies");
  const size_t own_inputs = is_if ? 1 : kFirstCarried;
  for (const auto& [name, graph, first_capture, is_optimized] : node.bodies) {
    const size_t declared = is_if ? 0 : first_capture;
    const bool fits = first_capture >= own_inputs && first_capture <= node.inputs.size() &&
                      graph.inputs.size() >= declared &&
                      graph.inputs.size() - declared <= node.inputs.size() - first_capture &&
                      (is_if || first_capture - kFirstCarried <= node.outputs.size()) &&
                      graph.outputs.size() == node.outputs.size() + (is_if ? 0 : kFirstLoopResult);
    Require(fits, "its bodies do not fit it");
  }
  const auto needed = std::span(node.inputs).subspan(is_if ? 0 : kFirstCarried);
  Require(std::ranges::count(needed, kNoValue) + std::ranges::count(node.outputs, kNoValue) == 0,
          "it lacks an operand");
}

void RequireInferredOutputs(const Graph& graph, const Node& node, const gs_operator& op) {
  Require(
      node.transfer == Transfer::kNone || (node.input(0) != kNoValue && node.outputs.size() == 1),
      "it lacks an operand");
  Require(!node.outputs.empty() && (node.outputs[0] != kNoValue || node.outputs.size() > 1),
          "it has no output");
  LoadTimeNode bound(graph, node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue || !IsValueInput(op, i)) continue;
    if (const ConstantPtr& known = graph.values[node.inputs[i]].constant) bound.Supply(i, known);
  }
  ShapeFunction(op, bound.get()).Infer(bound.get());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Require(node.outputs[i] == kNoValue || MayBeAlike(graph.values[node.outputs[i]],
                                                      bound.output(i).type, bound.output(i).shape),
            "output ", i, " does not follow from its inputs");
  }
}

void RequireSoundTasks(const Node& node, const gs_operator& op, std::span<const TaskDef> tasks,
                       const Devices& devices) {
  Require(tasks.empty() != NeedsKernel(node, op) && tasks.size() <= 2, "it has the wrong tasks");
  Require(!node.on_host || node.stream == kDefaultMainStreamId, "it is on the wrong stream");
  for (size_t i = 0; i < tasks.size(); ++i) {
    const size_t part = tasks.size() - 1 - i;  // The one that is handed over comes first.
    Require(tasks[i].part == part && tasks[i].part_count == tasks.size() &&
                tasks[i].stream == (part == 0 ? node.stream : devices.PartnerOf(node.stream)),
            "its tasks are on the wrong streams");
  }
}

// Each value is sound, and is computed once, before it is read. `check` then sees each node.
void RequireSoundFlow(const Graph& graph, const Target& target,
                      const std::function<void(const Node&)>& check) {
  std::vector<bool> is_known(graph.values.size());
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    RequireSoundValue(graph.values[id], target.devices());
    is_known[id] = graph.values[id].constant != nullptr || graph.values[id].is_state;
  }
  const auto require_known = [&](ValueId id) {
    Require(id != kNoValue && is_known[id], "a value is read that nothing has computed");
  };
  for (const ValueId id : graph.inputs) {
    Require(id != kNoValue, "an input is missing");
    Require(!graph.values[id].is_state, "an input is a state");
    is_known[id] = true;
  }

  const auto follow = [&](const Node& node) {
    for (const ValueId id : Present(node.inputs)) require_known(id);
    for (const ValueId id : Present(node.outputs)) {
      Require(!is_known[id], "a value is computed twice");
      is_known[id] = true;
    }
    check(node);
  };
  for (const Node& node : graph.nodes) WithContext([&] { follow(node); }, node);
  std::ranges::for_each(graph.outputs, require_known);
}

}  // namespace

void RequireSoundGraph(const Graph& graph, const SelectedTasks& tasks, const Target& target) {
  RequireSoundFlow(graph, target, [&](const Node& node) {
    const gs_operator& op = target.registry().OperatorFor(node);
    RequireSoundTasks(node, op, tasks.at(node.name), target.devices());
    if (node.IsByRank()) {  // Its nodes go through the passes before they run.
      RequireSoundByRank(node);
      return RequireSoundFlow(node.bodies[0].graph, target, [](const Node&) {});
    }
    if (node.bodies.empty() && !node.Is("If") && !node.Is("Loop")) {
      return RequireInferredOutputs(graph, node, op);
    }
    RequireSoundBodies(node);
    for (const Body& body : node.bodies) RequireSoundGraph(body.graph, tasks, target);
  });
}

void RequireSignature(const Graph& graph, const gs_signature& signature) {
  const auto fits = [&](ValueId id, const gs_port* port) {
    const Value& value = graph.values[id];
    return MayBeAlike(value, port->type,
                      (port->flags & GS_PORT_ANY_RANK) != 0 ? value.shape : port->shape);
  };
  Require(
      std::ranges::equal(graph.inputs, std::span(signature.inputs, signature.input_count), fits) &&
          std::ranges::equal(graph.outputs, std::span(signature.outputs, signature.output_count),
                             fits),
      "its inputs and outputs are not the model's");
}

}  // namespace gs::lowering
