#include "target/target.hpp"

namespace gs::lowering {

ShapeFunction::ShapeFunction(const gs_operator& op, const gs_node* node)
    : op_(&op), parameters_(op.parameter_bytes) {
  if (op.configure != nullptr) Check(op.configure(node, parameters_.data()));
}

gs_launch TaskDef::LaunchFor(const gs_node* node, const Device& device) const {
  return {.struct_size = sizeof(gs_launch),
          .node = node,
          .parameters = parameters.data(),
          .device = device.get(),
          .observer = observer,
          .context = kernel->context};
}

void LaunchPlan::Prepare(const gs_kernel& kernel, const gs_launch& launch) {
  workspace_bytes = 0;
  if (kernel.prepare == nullptr) return;
  if (plan.size() != kernel.plan_bytes) plan = AlignedBytes(kernel.plan_bytes);
  Check(kernel.prepare(&launch, plan.data(), &workspace_bytes));
  Require(workspace_bytes <= kMaxTensorBytes, "a workspace of ", workspace_bytes,
          " bytes is too large");
}

TaskDef Target::SelectTask(const Node& node, const gs_node* bound, Use use) const {
  std::string reasons;
  for (const RegisteredKernel& kernel : registry_.KernelsFor(node)) {
    if (use == Use::kFolding && kernel.attach != nullptr) continue;
    AlignedBytes parameters(kernel.parameter_bytes);
    const char* variant = "";
    const OwnedStatus status(kernel.claim == nullptr
                                 ? nullptr
                                 : kernel.claim(device_.get(), bound, parameters.data(), &variant));
    if (!status) {
      return {&kernel, variant != nullptr ? variant : "", std::move(parameters), observer_};
    }
    if (status->code != GS_UNSUPPORTED) Fail(status->code, status->message);
    reasons += StrCat(reasons.empty() ? "" : "; ", status->message);
  }
  RequireSupport(reasons.empty(), reasons);
  Fail(GS_UNSUPPORTED, "backend ", device_.backend_name(), " has no kernel for it");
}

}  // namespace gs::lowering
