// What a model is compiled for: its devices, and the operators and kernels at hand.
#pragma once

#include <string>

#include "graph/node_binding.hpp"
#include "support/aligned_bytes.hpp"
#include "target/device_ports.hpp"
#include "target/devices.hpp"
#include "target/installed_fusions.hpp"
#include "target/space_registries.hpp"

namespace gs::lowering {

// An operator that has read one node's attributes.
class ShapeFunction {
 public:
  ShapeFunction(const gs_operator& op, const gs_node* node);

  void Infer(const gs_node* node) const {
    Check(CallForNode("shape function", node, op_->infer, node, parameters_.data()));
  }

 private:
  const gs_operator* op_;
  AlignedBytes parameters_;
};

// A kernel's choices for one node. They hold for any shapes.
struct TaskDef {
  const RegisteredKernel* kernel = nullptr;
  std::string variant;
  AlignedBytes parameters;
  const gs_observer* observer = nullptr;
  const Device* device = nullptr;
  size_t stream = kDefaultMainStreamId;
  size_t part = 0;
  size_t part_count = 1;

  // It borrows this and the node, and has no plan, workspace or stream yet.
  gs_launch LaunchFor(const gs_node* node) const;
};

// What a kernel works out from the shapes.
struct LaunchPlan {
  AlignedBytes plan;
  size_t workspace_bytes = 0;

  // Allocates only the first time.
  void Prepare(const gs_kernel& kernel, const gs_launch& launch);
};

class Target {
 public:
  enum class Use { kRuns, kFolding };

  Target(Host host, gs_options options, const gs_model_source& source);

  const Devices& devices() const { return devices_; }
  const gs_observer* observer() const { return observer_; }
  const SpaceRegistries& registry() const { return registry_; }
  std::span<const InstalledFusion> fusions() const { return fusions_; }

  // Known once the model is imported.
  void SetDevicePorts(DevicePorts ports) { device_ports_ = std::move(ports); }
  const DevicePorts& device_ports() const { return device_ports_; }

  // Asks each kernel of the backend that the node's stream belongs to. UNSUPPORTED, with their
  // reasons, if none takes the node.
  TaskDef SelectTask(const Node& node, const gs_node* bound, Use use = Use::kRuns) const;

  // For restoring a task: the kernels that it may have chosen from, and one with zeroed parameters.
  std::span<const RegisteredKernel> KernelsFor(const Node& node) const;
  TaskDef BlankTask(const RegisteredKernel& kernel, size_t stream) const;

  bool CpuClaims(const Node& node, const gs_node* bound) const;
  bool AcceleratorClaims(const Node& node, const gs_node* bound) const;
  bool OnlyAcceleratorClaims(const Node& node, const gs_node* bound) const;

  // The option experts_on asks for it.
  bool KeepsOnCpu(const Node& node) const;
  std::string WhyNotAccelerated(const Node& node, const gs_node* bound) const;

  // UNSUPPORTED unless one of the backends takes the node.
  void RequireClaim(const Node& node, const gs_node* bound) const;

  // Throws if the kernels of two providers claim the node on one backend, and neither was chosen.
  void RefuseClash(const Graph& graph, const Node& node) const;

  // Bodies are dispatched as they run, and a model's own kernels may share a context.
  bool NeedsMainStream(const Node& node) const;

 private:
  void RefuseClashOn(const Device& device, const Graph& graph, const Node& node) const;
  bool Claims(const Device& device, const Node& node, const gs_node* bound) const;
  TaskDef SelectOn(const Device& device, const Node& node, const gs_node* bound, Use use) const;

  Devices devices_;
  DevicePorts device_ports_;
  SpaceRegistries registry_;
  std::vector<InstalledFusion> fusions_;
  std::map<Transfer, RegisteredKernel> transfers_;
  const gs_observer* observer_;
  bool keeps_experts_on_cpu_;
};

}  // namespace gs::lowering
