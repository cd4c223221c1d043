// What the tuned kernels share: the claim of a float32 node, workspace, and broadcast indexing.
#pragma once

#include "device.hpp"
#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/cpp/operator.hpp"
#include "products/matrix.hpp"

namespace gs::cpu {

// A base that declines a node with an input of any other type, unless that input is exempt.
class FloatKernel {
 public:
  FloatKernel(Node node, gs_device* device, uint64_t exempt_inputs = 0) : FloatKernel(device) {
    for (size_t i = 0; i < node.input_count(); ++i, exempt_inputs >>= 1) {
      if ((exempt_inputs & 1) == 0) RequireFloat(node, i);
    }
  }

  const char* variant() const { return NameOf(set_); }

 protected:
  // For a kernel that takes other types too, and checks those inputs that must be float32.
  explicit FloatKernel(gs_device* device) : set_(Device::From(device).instruction_set()) {}

  static void RequireFloat(Node node, size_t i) {
    if (!node.HasInput(i)) return;
    RequireSupport(node.input(i).type == GS_FLOAT32, "the cpu kernel takes float32, and input ", i,
                   " is ", TypeName(node.input(i).type));
  }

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

  template <typename T>
  size_t AddArrayOf(size_t count) {
    return Add(DivideUp(count * sizeof(T), sizeof(float)));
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

// Writes out a tensor's broadcast to a larger shape, slowly, and returns `to`.
inline const float* ExpandInto(const gs_tensor& tensor, const gs_shape& shape, float* to) {
  const BroadcastIndex source(tensor.shape, shape);
  const float* values = Data<const float>(tensor);
  for (size_t i = 0, count = ElementCount(shape); i < count; ++i) to[i] = values[source(i)];
  return to;
}

}  // namespace gs::cpu
