// Shape and Size.
#pragma once

#include "gearshift/ops/movement/slice.hpp"

namespace gs::ops {

class Shape {
 public:
  static constexpr uint64_t kFlags = GS_OPERATOR_SHAPE_ONLY;

  explicit Shape(Attributes given)
      : start_(given.Int("start", 0)), stop_(given.Int("end", GS_MAX_RANK)) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    node.SetOutput(0, GS_INT64, MakeShape({std::ssize(Reported(node.input(0).shape))}));
  }

  std::span<const int64_t> Reported(const gs_shape& shape) const {
    const SliceRange range = ClampSlice(static_cast<int64_t>(shape.rank), start_, stop_, 1);
    return {shape.sizes + range.start, static_cast<size_t>(range.count)};
  }

 private:
  int64_t start_;
  int64_t stop_;
};

struct Size {
  static constexpr uint64_t kFlags = GS_OPERATOR_SHAPE_ONLY;

  static void Check(Node node) { RequireArity(node, 1); }

  static void Infer(Node node) { node.SetOutput(0, GS_INT64, gs_shape{}); }
};

}  // namespace gs::ops
