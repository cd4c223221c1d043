// The Reduce operators, ArgMax and ArgMin.
#pragma once

#include "gearshift/ops/shape_inputs.hpp"

namespace gs::ops {

inline gs_shape ReducedShape(const gs_shape& shape, AxisSet axes, bool keeps_axes) {
  gs_shape reduced{};
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    if (!axes[axis]) {
      Append(reduced, shape.sizes[axis]);
    } else if (keeps_axes) {
      Append(reduced, 1);
    }
  }
  return reduced;
}

class Reduce {
 public:
  enum Input : size_t { kData, kAxes };
  static constexpr uint64_t kValueInputs = Inputs({kAxes});

  explicit Reduce(Attributes given)
      : axes_(given, "axes", kAxes, given.op() == "ReduceSum" ? 13 : 18),
        keeps_axes_(given.Flag("keepdims", true)),
        empty_means_none_(given.Flag("noop_with_empty_axes")),
        takes_booleans_(given.op() == "ReduceMax" || given.op() == "ReduceMin") {}

  bool keeps_axes() const { return keeps_axes_; }
  IntList listed_axes() const { return axes_.attribute(); }  // Empty where they are an input.
  IntList List(Node node) const { return axes_.Read(node); }

  void Check(Node node) const {
    axes_.Check(node, "axes");
    RequireArity(node, 1, 1);
  }

  void Infer(Node node) const {
    const gs_tensor& data = TypedInput(node, kData, takes_booleans_ ? kAllTypes : kNumbers);
    const std::optional<AxisSet> axes = Axes(node);
    if (!axes) {
      const size_t dropped = keeps_axes_ ? 0 : RankDecidingLength(List(node));
      Require(dropped <= data.shape.rank, "cannot reduce ", dropped, " axes of ", data.shape);
      node.SetOutput(0, data.type, UnknownShape(data.shape.rank - dropped));
      return;
    }
    node.SetOutput(0, data.type, ReducedShape(data.shape, *axes, keeps_axes_));
  }

  // Nothing if only a run can tell.
  std::optional<AxisSet> Axes(Node node) const {
    const IntList list = List(node);
    if (!list.known()) return std::nullopt;
    if (list.length() == 0 && !empty_means_none_) return AxisSet().set();
    return ResolveAxes(list.values(), node.input(kData).shape.rank);
  }

 private:
  ListArgument axes_;
  bool keeps_axes_;
  bool empty_means_none_;
  bool takes_booleans_;
};

// ArgMax and ArgMin.
struct ArgExtreme {
  explicit ArgExtreme(Attributes given)
      : axis(given.Int("axis", 0)),
        keeps_axis(given.Flag("keepdims", true)),
        prefers_last(given.Flag("select_last_index")) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_shape& shape = TypedInput(node, 0, kNumbers).shape;
    const size_t resolved = ResolveAxis(axis, shape.rank);
    Require(shape.sizes[resolved] != 0, "axis ", axis, " of ", shape, " has no element to choose");
    node.SetOutput(0, GS_INT64, ReducedShape(shape, AxisSet().set(resolved), keeps_axis));
  }

  int64_t axis;
  bool keeps_axis;
  bool prefers_last;
};

}  // namespace gs::ops
