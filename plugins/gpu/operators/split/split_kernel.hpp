// gearshift.BlockMoE under the option device_experts.
#pragma once

#include "operators/split/split_layers.hpp"

namespace gs::gpu {

// The device routes, and mixes the results of its own experts. The host then waits for the choices,
// has the CPU's experts do theirs, and sends their sum up to be added.
class SplitMoeKernel {
 public:
  static constexpr uint64_t kFlags = 0;  // It waits, so no replay can stand in for it.

  struct Plan {
    Experts::Plan on_device;
    const SplitLayer* layer;
    size_t layer_number;
    Program* add;
    size_t cold_sum;  // An offset in the workspace.
  };

  SplitMoeKernel(Node node, gs_device* device);

  static const char* variant() { return "split with the CPU"; }
  static void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form);
  void Attach(const Launch& launch) const;
  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const;
  void Run(const Launch& launch, const Plan& plan) const;

 protected:
  explicit SplitMoeKernel(Node node) : experts_(node) {}
  size_t expert_count() const { return experts_.count(); }

 private:
  Experts experts_;
};

// The same as a model's own kernel, whose context is a LiveSplit. That needs no device_experts.
class LiveMoeKernel : public SplitMoeKernel {
 public:
  LiveMoeKernel(Node node, gs_device* device);
};

}  // namespace gs::gpu
