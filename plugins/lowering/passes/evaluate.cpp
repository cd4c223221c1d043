#include "passes/evaluate.hpp"

#include <memory>
#include <optional>

#include "gearshift/ops/types.hpp"
#include "passes/rewriter.hpp"
#include "target/fenced_launch.hpp"

namespace gs::lowering {
namespace {

ConstantPtr KnownElements(const Value& value) {
  return value.constant ? value.constant : value.symbolic;
}

std::optional<TaskDef> TaskIfClaimed(const Node& node, const gs_node* bound, const Target& target) {
  try {
    return target.SelectTask(node, bound, Target::Use::kFolding);
  } catch (const Error& error) {
    if (error.code() != GS_UNSUPPORTED) throw;
    return std::nullopt;
  }
}

void LaunchAtOnce(const TaskDef& task, const gs_node* bound) {
  gs_launch launch = task.LaunchFor(bound);
  launch.observer = nullptr;  // What happens at load belongs to no run.
  LaunchPlan plan;
  plan.Prepare(*task.kernel, launch);

  AlignedBytes workspace(plan.workspace_bytes + GS_BLOCK_ALIGNMENT);
  launch.workspace.handle = workspace.data();
  size_t space = workspace.size();
  std::align(GS_BLOCK_ALIGNMENT, plan.workspace_bytes, launch.workspace.handle, space);
  launch.plan = plan.plan.data();
  if (task.kernel->is_fenced) return LaunchFenced(*task.kernel, launch, plan.workspace_bytes);
  Check(CallForNode("launch", bound, task.kernel->launch, &launch));
}

}  // namespace

std::vector<ConstantPtr> Evaluate(const Graph& graph, const Node& node, const Target& target) {
  const gs_operator& op = target.registry().OperatorFor(node);
  if (HasFlag(op, GS_OPERATOR_VIEW)) return {KnownElements(graph.values[node.inputs[0]])};

  LoadTimeNode bound(graph, node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    bound.input(i).flags = 0;  // Otherwise the kernel would expect its weights packed.
    if (node.inputs[i] == kNoValue || HasFlag(op, GS_OPERATOR_SHAPE_ONLY)) continue;
    bound.Supply(i, KnownElements(graph.values[node.inputs[i]]));
  }
  const std::optional<TaskDef> task = TaskIfClaimed(node, bound.get(), target);
  if (!task) return {};

  std::vector<AlignedBytes> outputs;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    bound.output(i).memory = {outputs.emplace_back(ByteSize(bound.output(i))).data(), 0};
  }
  if (!bound.binding().AllOutputsAreEmpty()) LaunchAtOnce(*task, bound.get());

  std::vector<ConstantPtr> results;
  results.reserve(outputs.size());
  for (AlignedBytes& output : outputs) {
    results.push_back(std::make_shared<Constant>(std::move(output)));
  }
  return results;
}

std::vector<ConstantPtr> EvaluateHalfScalar(const Graph& graph, const Node& node,
                                            const Target& target) {
  if (node.outputs.size() != 1 || node.outputs[0] == kNoValue || node.input(0) == kNoValue)
    return {};
  const Value& result = graph.values[node.outputs[0]];
  if (!IsHalf(result.type) || result.type != graph.values[node.inputs[0]].type ||
      ElementCount(result.shape) != 1) {
    return {};
  }
  Graph scratch;
  bool is_folded = true;
  const auto fold = [&](Node step, gs_type type, gs_shape shape) {
    const ValueId id = scratch.Add({result.name, type, shape});
    step.outputs = {id};
    const auto elements = is_folded ? Evaluate(scratch, step, target) : std::vector<ConstantPtr>();
    is_folded = !elements.empty();
    if (is_folded) scratch.values[id].constant = elements[0];
    return id;
  };
  Node wide = node;
  for (ValueId& id : wide.inputs) {
    if (id == kNoValue) continue;
    const Value& input = graph.values[id];
    id = scratch.Add(input);
    if (IsHalf(input.type)) id = fold(CastNode(id, GS_FLOAT32), GS_FLOAT32, input.shape);
  }
  const ValueId exact = fold(std::move(wide), GS_FLOAT32, result.shape);
  const ValueId rounded = fold(CastNode(exact, result.type), result.type, result.shape);
  if (!is_folded) return {};
  return {scratch.values[rounded].constant};
}

}  // namespace gs::lowering
