// Runtime kernels for a node whose shapes only a run can tell: infer, prepare and launch.
#pragma once

#include <vector>

#include "compile/compiled_node.hpp"
#include "runtime/feeds.hpp"
#include "runtime/launcher.hpp"
#include "runtime/plan_cache.hpp"

namespace gs::lowering {

// Owns the node's output tensors. It does nothing while the input shapes stay as they were.
class InferShape {
 public:
  static constexpr const char* kName = "InferShape";
  InferShape(Feeds& feeds, const CompiledNode& node, std::vector<Tensor*> inputs,
             std::shared_ptr<const ShapeFunction> shape_function);

  void Run() {
    const uint64_t versions = InputVersions();
    if (versions != inferred_for_ || reads_values_) Infer(versions);
  }

  Tensor& output(size_t i) { return outputs_[i]; }
  const Node& node() const { return *node_.node; }
  const NodeBinding& binding() const { return binding_; }
  Cancellation& cancellation() const { return feeds_.cancellation; }
  size_t LargestTensorBytes() const;
  bool reads_values() const { return reads_values_; }
  uint64_t inference_count() const { return inference_count_; }

 protected:
  // For a kernel that finds the output shapes in another way.
  const std::vector<Tensor*>& changing_inputs() const { return inputs_; }
  bool IsCurrent() const { return InputVersions() == inferred_for_; }
  void MarkCurrent() {
    ++inference_count_;
    inferred_for_ = InputVersions();
  }

 private:
  // Versions only grow, so their sum changes whenever one of them does.
  uint64_t InputVersions() const {
    uint64_t versions = 1;
    for (const Tensor* input : inputs_) versions += input->shape_version;
    return versions;
  }
  void Infer(uint64_t versions);

  std::vector<Tensor*> inputs_;  // Those whose shapes can change.
  uint64_t inferred_for_ = 0;
  uint64_t inference_count_ = 0;
  bool reads_values_ = false;
  Feeds& feeds_;
  const CompiledNode& node_;
  std::shared_ptr<const ShapeFunction> shape_function_;
  std::vector<Tensor> outputs_;
  size_t largest_static_input_bytes_ = 0;
  std::vector<gs_shape> published_shapes_;
  NodeBinding binding_;
};

class PrepareLaunch {
 public:
  static constexpr const char* kName = "PrepareLaunch";

  // Without a stream, the result is there at once.
  PrepareLaunch(const InferShape& shapes, const TaskDef& task, const Stream* stream = nullptr);
  PrepareLaunch(const InferShape& shapes, const TaskDef& task, const Stream& stream)
      : PrepareLaunch(shapes, task, &stream) {}

  void Run() {
    if (prepared_for_ != shapes_.inference_count()) Prepare();
  }

  Launcher& launcher() { return launcher_; }
  size_t workspace_bytes() const { return workspace_bytes_; }
  bool has_work() const { return has_work_; }
  void CheckCancellation() const {
    if (checks_cancellation_) shapes_.cancellation().Check();
  }

 private:
  void Prepare();

  const InferShape& shapes_;
  uint64_t prepared_for_ = 0;
  const gs_kernel& kernel_;
  Launcher launcher_;
  size_t workspace_bytes_ = 0;
  bool has_work_ = false;
  bool checks_cancellation_ = false;
  const bool has_turn_to_check_;
  PlanCache plans_;
};

class LaunchKernel {
 public:
  static constexpr const char* kName = "LaunchKernel";
  LaunchKernel(PrepareLaunch& prepared, L2Allocator& pool) : prepared_(prepared), pool_(pool) {}
  void Run();

 private:
  PrepareLaunch& prepared_;
  L2Allocator& pool_;
};

}  // namespace gs::lowering
