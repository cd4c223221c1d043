// Det.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct Det {
  static void Check(Node node) { RequireArity(node, 1); }

  static void Infer(Node node) {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    Require(x.shape.rank >= 2 && MayBeEqual(SizeFromEnd(x.shape, 1), SizeFromEnd(x.shape, 2)),
            "the input must hold square matrices, but has shape ", x.shape);
    node.SetOutput(0, x.type, BatchShape(x.shape));
  }
};

}  // namespace gs::ops
