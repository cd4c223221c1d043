// Squeeze and Unsqueeze.
#pragma once

#include "gearshift/ops/shape_inputs.hpp"

namespace gs::ops {

struct AxesView {
  enum Input : size_t { kData, kAxes };
  static constexpr uint64_t kFlags = GS_OPERATOR_VIEW | GS_OPERATOR_MOVES_ONLY;
  static constexpr uint64_t kValueInputs = Inputs({kAxes});

  explicit AxesView(Attributes given) : axes(given, "axes", kAxes, /*input_since_opset=*/13) {}

  void Check(Node node) const {
    axes.Check(node, "axes");
    RequireArity(node, 1, 1);
    Require(axes.IsGiven(node) || node.op() == "Squeeze", "axes is missing");
  }

  ListArgument axes;
};

struct Squeeze : AxesView {
  using AxesView::AxesView;

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const IntList list = axes.Read(node);
    const size_t count = RankDecidingLength(list);
    Require(count <= data.shape.rank, "cannot remove ", count, " axes of ", data.shape);
    if (!list.known()) {
      node.SetOutput(0, data.type, UnknownShape(data.shape.rank - count));
      return;
    }
    RequireSupport(count > 0 || IsStatic(data.shape),
                   "without axes, the output's rank depends on the unknown sizes of ", data.shape);
    const AxisSet named = ResolveAxes(list.values(), data.shape.rank);
    gs_shape shape{};
    for (size_t axis = 0; axis < data.shape.rank; ++axis) {
      const int64_t size = data.shape.sizes[axis];
      const bool removed = count > 0 ? named[axis] : size == 1;
      Require(!removed || MayBeEqual(size, 1), "axis ", axis, " of ", data.shape, " is not 1");
      if (!removed) Append(shape, size);
    }
    node.SetOutput(0, data.type, shape);
  }
};

struct Unsqueeze : AxesView {
  using AxesView::AxesView;

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const IntList list = axes.Read(node);
    gs_shape shape = UnknownShape(data.shape.rank + RankDecidingLength(list));
    if (list.known()) {
      const AxisSet added = ResolveAxes(list.values(), shape.rank);
      const int64_t* next = data.shape.sizes;
      for (size_t axis = 0; axis < shape.rank; ++axis) {
        shape.sizes[axis] = added[axis] ? 1 : *next++;
      }
    }
    node.SetOutput(0, data.type, shape);
  }
};

}  // namespace gs::ops
