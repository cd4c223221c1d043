#include "compile/attachments.hpp"

#include <algorithm>

namespace gs::lowering {

DeferredConstant::DeferredConstant(ConstantPtr constant, uint64_t digest_bits)
    : gs_deferred{sizeof(gs_deferred), digest_bits, Read}, constant_(std::move(constant)) {}

void DeferredConstant::ShowIn(gs_tensor& tensor) {
  tensor.flags |= GS_TENSOR_DEFERRED;
  tensor.memory = {static_cast<gs_deferred*>(this), 0};
}

gs_status* DeferredConstant::Read(const gs_deferred* self, size_t offset, size_t bytes, void* out) {
  return Guard([&] {
    const Constant& constant = *static_cast<const DeferredConstant*>(self)->constant_;
    Require(offset <= constant.size() && bytes <= constant.size() - offset, "a weight of ",
            constant.size(), " bytes has no ", bytes, " at offset ", offset);
    constant.Read(offset, {static_cast<std::byte*>(out), bytes});
  });
}

void Attachments::Extend(const Graph& graph, const Target& target, Stage stage) {
  const auto attaches = [](const gs_kernel& kernel) { return kernel.attach != nullptr; };
  for (const Node& node : graph.nodes) {
    if (node.IsByRank()) continue;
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

  const gs_launch launch = task.LaunchFor(bound.get());
  std::vector<gs_weight_form> forms(node.inputs.size(), {.struct_size = sizeof(gs_weight_form)});
  const auto constant_at = [&](size_t i) {
    return node.inputs[i] != kNoValue ? graph.values[node.inputs[i]].constant : nullptr;
  };
  for (size_t i = 0; i < forms.size() && task.kernel->describe_weight != nullptr; ++i) {
    if (constant_at(i))
      CallForNode("packing", launch.node, task.kernel->describe_weight, &launch, i, &forms[i]);
  }
  for (size_t i = 0; i < forms.size(); ++i) {
    if (!constant_at(i)) continue;
    if ((forms[i].flags & GS_WEIGHT_DEFERRED) == 0) {
      bound.Show(i, *shown_.emplace_back(constant_at(i)));
      continue;
    }
    // The digest reads every byte while the model loads, which later reads are checked against.
    const uint64_t digest = constant_at(i)->digest().low ^ constant_at(i)->Fingerprint().low;
    deferred_.emplace_back(constant_at(i), digest).ShowIn(bound.input(i));
  }
  Check(CallForNode("attachment", launch.node, task.kernel->attach, &launch));
  attached_.emplace(node.index, task.kernel);
}

}  // namespace gs::lowering
