// The operators that copy the elements that indices name.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// The gathers and the scatters all open with these.
struct Indexed {
  enum Input : size_t { kData, kIndices, kUpdates };

 protected:
  // The shape of indices that each name one element of the data by its place along the axis.
  static const gs_shape& ElementIndices(Node node, int64_t axis) {
    const gs_shape& data = node.input(kData).shape;
    const gs_shape& indices = TypedInput(node, kIndices, kIndexTypes).shape;
    const size_t indexed = ResolveAxis(axis, data.rank);
    bool fits = indices.rank == data.rank;
    for (size_t at = 0; fits && at < indices.rank; ++at) {
      fits = at == indexed || data.sizes[at] < 0 || indices.sizes[at] <= data.sizes[at];
    }
    Require(fits, "indices of shape ", indices, " do not fit data of shape ", data);
    return indices;
  }
};

struct Gather : Indexed {
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;

  explicit Gather(Attributes given) : axis(given.Int("axis", 0)) {}

  static void Check(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const gs_shape& indices = TypedInput(node, kIndices, kIndexTypes).shape;
    node.SetOutput(0, data.type,
                   GatheredShape(data.shape, ResolveAxis(axis, data.shape.rank), indices));
  }

  int64_t axis;
};

struct GatherElements : Indexed {
  explicit GatherElements(Attributes given) : axis(given.Int("axis", 0)) {}

  static void Check(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    node.SetOutput(0, node.input(kData).type, ElementIndices(node, axis));
  }

  int64_t axis;
};

struct GatherND : Indexed {
  explicit GatherND(Attributes given) : batch_axes(given.Int("batch_dims", 0)) {}

  void Check(Node node) const {
    RequireArity(node, 2);
    Require(batch_axes >= 0, "batch_dims is negative");
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const gs_shape& indices = TypedInput(node, kIndices, kIndexTypes).shape;
    const auto batches = static_cast<size_t>(batch_axes);
    const int64_t depth = SizeFromEnd(indices, 1);
    RequireSupport(depth >= 0, "the output's rank depends on the last size of ", indices);
    const size_t first_copied = batches + static_cast<size_t>(depth);
    bool fits = batches < indices.rank && depth > 0 && first_copied <= data.shape.rank;
    for (size_t axis = 0; fits && axis < batches; ++axis) {
      fits = MayBeEqual(indices.sizes[axis], data.shape.sizes[axis]);
    }
    Require(fits, "indices of shape ", indices, " do not fit data of shape ", data.shape,
            " with batch_dims ", batch_axes);
    gs_shape shape = SubShape(indices, 0, indices.rank - 1);
    for (size_t axis = first_copied; axis < data.shape.rank; ++axis) {
      Append(shape, data.shape.sizes[axis]);
    }
    node.SetOutput(0, data.type, shape);
  }

  int64_t batch_axes;
};

struct ReverseSequence {
  enum Input : size_t { kData, kLengths };

  explicit ReverseSequence(Attributes given)
      : batch_axis(given.Int("batch_axis", 1)), time_axis(given.Int("time_axis", 0)) {}

  void Check(Node node) const {
    RequireArity(node, 2);
    Require((batch_axis == 0 || batch_axis == 1) && time_axis == 1 - batch_axis,
            "of batch_axis and time_axis, one must be 0 and the other 1");
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const int64_t lengths = RequireInt64List(node, kLengths, "sequence_lens");
    Require(data.shape.rank >= 2 && MayBeEqual(lengths, data.shape.sizes[batch_axis]),
            "sequence_lens of shape ", node.input(kLengths).shape, " does not fit shape ",
            data.shape);
    node.SetOutput(0, data.type, data.shape);
  }

  int64_t batch_axis;
  int64_t time_axis;
};

}  // namespace gs::ops
