#include "compile/attachments.hpp"

#include <algorithm>

namespace gs::lowering {

void Attachments::Extend(const Graph& graph, const Target& target, Stage stage) {
  const auto attaches = [](const gs_kernel& kernel) { return kernel.attach != nullptr; };
  for (const Node& node : graph.nodes) {
    for (const Body& body : node.bodies) Extend(body.graph, target, stage);
    if (std::ranges::none_of(target.registry().KernelsFor(node), attaches)) continue;
    if (!NeedsKernel(node, target.registry().OperatorFor(node))) continue;
    WithContext([&] { Attach(graph, node, target, stage); }, node);
  }
}

bool Attachments::empty() const {
  const std::lock_guard lock(mutex_);
  return attached_.empty();
}

void Attachments::Attach(const Graph& graph, const Node& node, const Target& target, Stage stage) {
  const std::lock_guard lock(mutex_);
  LoadTimeNode bound(graph, node);
  if (stage == Stage::kImported && target.AcceleratorClaims(node, bound.get())) return;
  const TaskDef task = target.SelectTask(node, bound.get());
  if (task.kernel->attach == nullptr || attached_.contains({node.index, task.kernel})) return;

  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    const ConstantPtr& constant = graph.values[node.inputs[i]].constant;
    if (constant) bound.Show(i, *shown_.emplace_back(constant));
  }
  const gs_launch launch = task.LaunchFor(bound.get());
  Check(task.kernel->attach(&launch));
  attached_.emplace(node.index, task.kernel);
}

}  // namespace gs::lowering
