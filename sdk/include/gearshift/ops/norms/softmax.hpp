// Softmax, LogSoftmax and Hardmax.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct Softmax {
  explicit Softmax(Attributes given)
      : flattens(given.opset() < 13), axis(given.Int("axis", flattens ? 1 : -1)) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    ResolveAxis(axis, x.shape.rank);
    node.SetOutput(0, x.type, x.shape);
  }

  bool flattens;  // The axis and all that follow it count as one.
  int64_t axis;
};

}  // namespace gs::ops
