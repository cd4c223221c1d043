// What a model is compiled for: a device, and the operators and kernels at hand.
#pragma once

#include <string>

#include "graph/node_binding.hpp"
#include "support/aligned_bytes.hpp"
#include "target/device.hpp"
#include "target/operator_registry.hpp"

namespace gs::lowering {

// An operator that has read one node's attributes.
class ShapeFunction {
 public:
  ShapeFunction(const gs_operator& op, const gs_node* node);

  const gs_operator& op() const { return *op_; }
  void Infer(const gs_node* node) const { Check(op_->infer(node, parameters_.data())); }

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

  // It borrows this and the node, and has no plan, workspace or stream yet.
  gs_launch LaunchFor(const gs_node* node, const Device& device) const;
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

  Target(Host host, gs_options options, const gs_model_source& source)
      : device_(host, options),
        registry_(host, device_.backend_name(), source),
        observer_(source.observer) {}

  const Device& device() const { return device_; }
  const OperatorRegistry& registry() const { return registry_; }

  // Asks each kernel in turn. UNSUPPORTED, with their reasons, if none takes the node.
  TaskDef SelectTask(const Node& node, const gs_node* bound, Use use = Use::kRuns) const;

 private:
  Device device_;
  OperatorRegistry registry_;
  const gs_observer* observer_;
};

}  // namespace gs::lowering
