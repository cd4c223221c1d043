#include "target/target.hpp"

#include "gearshift/cpp/options.hpp"
#include "target/kernel_crashes.hpp"
#include "target/transfers.hpp"

namespace gs::lowering {
namespace {

// Null if it takes the node.
OwnedStatus Claim(const gs_kernel& kernel, const Device& device, const gs_node* node,
                  AlignedBytes& parameters, const char*& variant) {
  if (kernel.claim == nullptr) return nullptr;
  return OwnedStatus(
      CallForNode("claim", node, kernel.claim, device.get(), node, parameters.data(), &variant));
}

// With device_experts, it is the second backend's kernel that shares a node's experts out.
bool AreAllExpertsOnCpu(gs_options options, const Devices& devices, const gs_model_source& source) {
  const std::optional<size_t> on_device = OptionalNumber<size_t>(options, "device_experts");
  const bool has_load = !FindOption(options, "load_store").empty();
  Require(on_device || !has_load, "option load_store serves only device_experts, which is not set");
  if (!on_device) return FindOption(options, "experts_on") == "cpu";
  Require(devices.accelerator() != nullptr, "option device_experts needs a backend beside the CPU");
  // A kernel of the model's own may find that out for itself.
  Require(has_load || on_device == 0 || source.kernels != nullptr,
          "option device_experts needs load_store, which tells the hottest experts");
  return on_device == 0;
}

}  // namespace

ShapeFunction::ShapeFunction(const gs_operator& op, const gs_node* node)
    : op_(&op), parameters_(op.parameter_bytes) {
  if (op.configure == nullptr) return;
  Check(CallForNode("shape function", node, op.configure, node, parameters_.data()));
}

gs_launch TaskDef::LaunchFor(const gs_node* node) const {
  return {.struct_size = sizeof(gs_launch),
          .node = node,
          .parameters = parameters.data(),
          .device = device->get(),
          .observer = observer,
          .context = kernel->context,
          .part = part,
          .part_count = part_count};
}

void LaunchPlan::Prepare(const gs_kernel& kernel, const gs_launch& launch) {
  workspace_bytes = 0;
  if (kernel.prepare == nullptr) return;
  if (plan.size() != kernel.plan_bytes) plan = AlignedBytes(kernel.plan_bytes);
  Check(CallForNode("preparation", launch.node, kernel.prepare, &launch, plan.data(),
                    &workspace_bytes));
  Require(workspace_bytes <= kMaxTensorBytes, "a workspace of ", workspace_bytes,
          " bytes is too large");
  Require(workspace_bytes == 0 || launch.part_count == 1, "a divided kernel asks for a workspace");
}

Target::Target(Host host, gs_options options, const gs_model_source& source)
    : devices_(host, options),
      registry_(host, options, source),
      fusions_(FindFusions(host)),
      observer_(source.observer),
      keeps_experts_on_cpu_(AreAllExpertsOnCpu(options, devices_, source)) {
  ReportKernelCrashes(host);
  if (devices_.accelerator() == nullptr) return;
  for (const Transfer transfer :
       {Transfer::kUpload, Transfer::kDownload, Transfer::kWithinDevice}) {
    transfers_.emplace(transfer, TransferKernel(transfer, *devices_.accelerator()));
  }
}

TaskDef Target::SelectTask(const Node& node, const gs_node* bound, Use use) const {
  const Device& device = devices_.OfStream(node.stream);
  TaskDef task = node.transfer == Transfer::kNone ? SelectOn(device, node, bound, use)
                                                  : TaskDef{&transfers_.at(node.transfer), "",
                                                            AlignedBytes(0), observer_, &device};
  task.stream = node.stream;
  return task;
}

std::span<const RegisteredKernel> Target::KernelsFor(const Node& node) const {
  if (node.transfer == Transfer::kNone) return registry_.KernelsFor(node);
  return {&transfers_.at(node.transfer), 1};
}

TaskDef Target::BlankTask(const RegisteredKernel& kernel, size_t stream) const {
  return {.kernel = &kernel,
          .parameters = AlignedBytes(kernel.parameter_bytes),
          .observer = observer_,
          .device = &devices_.OfStream(stream),
          .stream = stream};
}

bool Target::CpuClaims(const Node& node, const gs_node* bound) const {
  return Claims(devices_.cpu(), node, bound);
}

bool Target::AcceleratorClaims(const Node& node, const gs_node* bound) const {
  const Device* accelerator = devices_.accelerator();
  return accelerator != nullptr && !NeedsMainStream(node) && !KeepsOnCpu(node) &&
         Claims(*accelerator, node, bound);
}

bool Target::KeepsOnCpu(const Node& node) const {
  return keeps_experts_on_cpu_ && (node.op == "BlockMoE" || node.op == "MoE" || node.op == "QMoE");
}

std::string Target::WhyNotAccelerated(const Node& node, const gs_node* bound) const {
  if (KeepsOnCpu(node)) return "the options keep the experts on the CPU";
  if (!node.bodies.empty()) return "it has a body, and those run on the CPU";
  if (NeedsMainStream(node)) return "the model brings its own kernel for it";
  const OwnedStatus refusal(
      Guard([&] { SelectOn(*devices_.accelerator(), node, bound, Use::kRuns); }));
  return refusal ? refusal->message : "its result decides sizes, and its inputs are on the host";
}

bool Target::OnlyAcceleratorClaims(const Node& node, const gs_node* bound) const {
  return AcceleratorClaims(node, bound) && !CpuClaims(node, bound);
}

bool Target::Claims(const Device& device, const Node& node, const gs_node* bound) const {
  try {
    SelectOn(device, node, bound, Use::kRuns);
    return true;
  } catch (const Error& error) {
    if (error.code() != GS_UNSUPPORTED) throw;
    return false;
  }
}

void Target::RequireClaim(const Node& node, const gs_node* bound) const {
  if (!AcceleratorClaims(node, bound)) SelectOn(devices_.cpu(), node, bound, Use::kRuns);
}

void Target::RefuseClash(const Graph& graph, const Node& node) const {
  RefuseClashOn(devices_.cpu(), graph, node);
  if (const Device* accelerator = devices_.accelerator()) RefuseClashOn(*accelerator, graph, node);
}

void Target::RefuseClashOn(const Device& device, const Graph& graph, const Node& node) const {
  std::vector<const RegisteredKernel*> kernels;
  for (const RegisteredKernel& kernel : registry_.KernelsFor(node)) {
    if (kernel.backend == device.backend_name()) kernels.push_back(&kernel);
  }
  // A provider's kernels lie together.
  if (kernels.empty() || kernels.front()->provider == kernels.back()->provider) return;

  const LoadTimeNode bound(graph, node);
  const RegisteredKernel* first = nullptr;
  for (const RegisteredKernel* kernel : kernels) {
    AlignedBytes parameters(kernel->parameter_bytes);
    const char* variant = "";
    if (Claim(*kernel, device, bound.get(), parameters, variant) != nullptr) continue;
    if (first == nullptr) first = kernel;
    if (first->provider == kModelItself || registry_.IsPreferred(node, *first)) return;
    if (kernel->provider != first->provider) {
      FailForClash(node, "a kernel for it", first->provider, kernel->provider);
    }
  }
}

bool Target::NeedsMainStream(const Node& node) const {
  const auto has_context = [&](const RegisteredKernel& kernel) {
    return kernel.context != nullptr && kernel.backend == devices_.cpu().backend_name();
  };
  return !node.bodies.empty() || std::ranges::any_of(registry_.KernelsFor(node), has_context);
}

TaskDef Target::SelectOn(const Device& device, const Node& node, const gs_node* bound,
                         Use use) const {
  std::string reasons;
  for (const RegisteredKernel& kernel : registry_.KernelsFor(node)) {
    if (kernel.backend != device.backend_name()) continue;
    if (use == Use::kFolding && kernel.attach != nullptr) continue;
    AlignedBytes parameters(kernel.parameter_bytes);
    const char* variant = "";
    const OwnedStatus status = Claim(kernel, device, bound, parameters, variant);
    if (!status) {
      if (kernel.is_fenced) variant = "fenced";
      return {&kernel, variant != nullptr ? variant : "", std::move(parameters), observer_,
              &device};
    }
    if (status->code != GS_UNSUPPORTED) Fail(status->code, status->message);
    reasons += StrCat(reasons.empty() ? "" : "; ", status->message);
  }
  RequireSupport(reasons.empty(), reasons);
  Fail(GS_UNSUPPORTED, "backend ", device.backend_name(), " has no kernel for it",
       registry_.TagOf(node) == VersionTag::kOpp ? "" : " in the registry opp_kernel");
}

}  // namespace gs::lowering
