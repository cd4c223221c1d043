// A node with a float16 cache may have float16 queries too. Those, and its other small tensors,
// pass through the workspace as float32, while the cache stays where it is.
#pragma once

#include "attention/routines.hpp"
#include "kernels/float_kernel.hpp"

namespace gs::cpu {

inline bool IsFloat16(Node node, size_t input) {
  return node.HasInput(input) && node.input(input).type == GS_FLOAT16;
}

// For FloatKernel. A node without such a cache loses nothing by being widened whole.
inline uint64_t HalfInputs(Node node, size_t past_key) {
  uint64_t inputs = 0;
  for (size_t i = 0; i < std::min<size_t>(node.input_count(), 64); ++i) {
    if (IsFloat16(node, i)) inputs |= uint64_t{1} << i;
  }
  return IsFloat16(node, past_key) ? inputs : 0;
}

// One input, or the first output. A tensor of another type than float16 is given as it is.
class Float32Port {
 public:
  Float32Port(Node node, size_t input, WorkspaceLayout& workspace) : input_(input) {
    if (IsFloat16(node, input)) offset_ = workspace.Add(ElementCount(node.input(input).shape));
  }
  Float32Port(const gs_tensor& output, WorkspaceLayout& workspace) {
    if (output.type == GS_FLOAT16) offset_ = workspace.Add(ElementCount(output.shape));
  }

  gs_tensor Input(const Launch& launch) const {
    const gs_tensor& given = launch.input(input_);
    if (given.type != GS_FLOAT16) return given;
    const gs_tensor twin = Twin(launch, given);
    Routines(launch).read_row(Storage::kFloat16, Data<const std::byte>(given),
                              ElementCount(given.shape), Data<float>(twin));
    return twin;
  }

  gs_tensor Output(const Launch& launch) const {
    const gs_tensor& output = launch.output(0);
    return output.type == GS_FLOAT16 ? Twin(launch, output) : output;
  }

  void FinishOutput(const Launch& launch) const {
    const gs_tensor& output = launch.output(0);
    if (output.type != GS_FLOAT16) return;
    Routines(launch).write_row(Storage::kFloat16, Data<const float>(Twin(launch, output)),
                               ElementCount(output.shape), Data<std::byte>(output));
  }

 private:
  static const AttentionRoutines& Routines(const Launch& launch) {
    return AttentionRoutinesFor(Device::From(launch.device()).instruction_set());
  }

  gs_tensor Twin(const Launch& launch, const gs_tensor& tensor) const {
    return MakeTensor(GS_FLOAT32, tensor.shape,
                      static_cast<float*>(gs_memory_address(launch.workspace())) + offset_);
  }

  size_t input_ = 0;
  size_t offset_ = 0;
};

}  // namespace gs::cpu
