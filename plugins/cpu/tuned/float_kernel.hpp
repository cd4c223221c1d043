// What the tuned kernels share: the claim of a float32 node, workspace, and broadcast indexing.
#pragma once

#include "device.hpp"
#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/cpp/operator.hpp"
#include "gemm/matrix.hpp"

namespace gs::cpu {

// A base that declines a node with an input of any other type.
class FloatKernel {
 public:
  FloatKernel(Node node, gs_device* device) : set_(Device::From(device).instruction_set()) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (!node.HasInput(i)) continue;
      RequireSupport(node.input(i).type == GS_FLOAT32, "the cpu kernel takes float32, and input ",
                     i, " is ", TypeName(node.input(i).type));
    }
  }

  const char* variant() const { return NameOf(set_); }

 protected:
  InstructionSet instruction_set() const { return set_; }

  // These are null for an input or output that the node omits.
  static const float* Input(const Launch& launch, size_t i) {
    return launch.HasInput(i) ? Data<const float>(launch.input(i)) : nullptr;
  }
  static float* Output(const Launch& launch, size_t i) {
    return launch.HasOutput(i) ? Data<float>(launch.output(i)) : nullptr;
  }

  static float* Workspace(const Launch& launch) {
    return static_cast<float*>(gs_memory_address(launch.workspace()));
  }

 private:
  InstructionSet set_;
};

// Lays out arrays of floats one after another, each on cache lines of its own.
class WorkspaceLayout {
 public:
  // Returns the array's offset, in floats.
  size_t Add(size_t count) {
    const size_t offset = count_;
    count_ += RoundUp(count, kCacheLineBytes / sizeof(float));
    return offset;
  }

  size_t count() const { return count_; }
  size_t bytes() const { return count_ * sizeof(float); }

 private:
  size_t count_ = 0;
};

// As SizeFromEnd, for a shape that is known.
inline size_t CountFromEnd(const gs_shape& shape, size_t position) {
  return static_cast<size_t>(SizeFromEnd(shape, position));
}

inline gs_shape WithoutLastAxes(gs_shape shape, size_t count) {
  shape.rank -= std::min(count, shape.rank);
  return shape;
}

// All axes but the last as rows, with a stride of zero where there is only one row or column.
inline MatrixView BroadcastMatrix(const gs_tensor& tensor) {
  const size_t rows = ElementCount(WithoutLastAxes(tensor.shape, 1));
  const size_t columns = CountFromEnd(tensor.shape, 1);
  return {Data<const float>(tensor), rows == 1 ? 0 : columns, columns == 1 ? 0U : 1U};
}

// Finds the element of a tensor that broadcasting puts at each place in a larger one.
class BroadcastIndex {
 public:
  BroadcastIndex() = default;
  BroadcastIndex(const gs_shape& from, const gs_shape& to) : from_(from), to_(to) {}

  size_t operator()(size_t index) const {
    size_t source = 0;
    size_t stride = 1;
    for (size_t position = 1; position <= from_.rank; ++position) {
      const size_t size = CountFromEnd(to_, position);
      if (CountFromEnd(from_, position) != 1) {
        source += index % size * stride;
        stride *= size;
      }
      index /= size;
    }
    return source;
  }

 private:
  gs_shape from_{};
  gs_shape to_{};
};

}  // namespace gs::cpu
