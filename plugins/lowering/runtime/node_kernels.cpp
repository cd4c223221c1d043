#include "runtime/node_kernels.hpp"

#include <algorithm>

namespace gs::lowering {
namespace {

std::vector<Tensor> OutputTensors(const CompiledNode& compiled) {
  std::vector<Tensor> tensors(compiled.node->outputs.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (compiled.node->outputs[i] == kNoValue) continue;
    tensors[i] = TensorFor(compiled.output(i), compiled.node->on_host ? 0 : GS_TENSOR_ON_DEVICE);
  }
  return tensors;
}

}  // namespace

InferShape::InferShape(Feeds& feeds, const CompiledNode& node, std::vector<Tensor*> inputs,
                       std::shared_ptr<const ShapeFunction> shape_function)
    : feeds_(feeds),
      node_(node),
      shape_function_(std::move(shape_function)),
      outputs_(OutputTensors(node)),
      binding_(*node.node, {inputs.begin(), inputs.end()},
               PointersTo<gs_tensor>(outputs_, node.node->outputs)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    reads_values_ = reads_values_ || node.NeedsRunTimeValue(i);
    if (inputs[i] == nullptr) continue;
    if (IsStatic(node.input(i).shape)) {
      largest_static_input_bytes_ = std::max(largest_static_input_bytes_, inputs[i]->bytes);
    } else {
      inputs_.push_back(inputs[i]);
    }
  }
  if (reads_values_) published_shapes_.resize(outputs_.size());
}

size_t InferShape::LargestTensorBytes() const {
  size_t bytes = largest_static_input_bytes_;
  for (const Tensor* input : inputs_) bytes = std::max(bytes, input->bytes);
  for (const Tensor& output : outputs_) bytes = std::max(bytes, output.bytes);
  return bytes;
}

void InferShape::Infer(uint64_t versions) {
  inferred_for_ = 0;
  ++inference_count_;
  ++feeds_.statistics.shape_inferences;
  shape_function_->Infer(binding_.get());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (node_.node->outputs[i] == kNoValue) continue;
    Tensor& output = outputs_[i];
    const Value& at_load = node_.output(i);
    // Static models were planned on what the same function said at load.
    if (output.type != at_load.type || !Fits(output.shape, at_load)) {
      Fail(GS_INVALID_ARGUMENT, "output ", i, " is ", output.shape, ", but was ", at_load.shape,
           " when the model was loaded");
    }
    output.bytes = ByteSize(output);
    // A node that reads values is inferred on every run, which must not spread to its consumers.
    if (reads_values_ && output.shape_version > 0 && output.shape == published_shapes_[i]) continue;
    if (reads_values_) published_shapes_[i] = output.shape;
    ++output.shape_version;
  }
  inferred_for_ = versions;
}

PrepareLaunch::PrepareLaunch(const InferShape& shapes, const TaskDef& task, const Stream* stream)
    : shapes_(shapes),
      kernel_(*task.kernel),
      launcher_(shapes.node(), task, shapes.binding().get(), stream, shapes.cancellation()),
      has_turn_to_check_(shapes.cancellation().GivesTurn()),
      plans_(kernel_) {}

void PrepareLaunch::Prepare() {
  has_work_ = !shapes_.binding().AllOutputsAreEmpty();
  if (has_work_ && kernel_.prepare != nullptr) {
    gs_launch& launch = launcher_.launch();
    const LaunchPlan& plan =
        shapes_.reads_values() ? plans_.PrepareAfresh(launch) : plans_.Find(launch);
    launch.plan = plan.plan.data();
    workspace_bytes_ = plan.workspace_bytes;
  }
  checks_cancellation_ = has_turn_to_check_ || Cancellation::IsLarge(shapes_.LargestTensorBytes());
  prepared_for_ = shapes_.inference_count();
}

void LaunchKernel::Run() {
  if (!prepared_.has_work()) return;
  prepared_.CheckCancellation();
  Launcher& launcher = prepared_.launcher();
  // The stream is in order, so nothing can use the block again before this launch has.
  if (prepared_.workspace_bytes() > 0) {
    const L2Allocator::Block workspace =
        pool_.Allocate(prepared_.workspace_bytes(), Usage::kWorkspace);
    pool_.Free(workspace);
    launcher.SetWorkspace(workspace.memory, prepared_.workspace_bytes());
  }
  launcher.Run();
}

}  // namespace gs::lowering
