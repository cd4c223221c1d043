// Trilu.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct Trilu {
  enum Input : size_t { kData, kDiagonal };

  explicit Trilu(Attributes given) : upper(given.Flag("upper", true)) {}

  static void Check(Node node) { RequireArity(node, 1, 1); }

  static void Infer(Node node) {
    const gs_tensor& data = node.input(kData);
    Require(data.shape.rank >= 2, "input 0 has shape ", data.shape, ", which holds no matrix");
    if (node.HasInput(kDiagonal)) {
      Require(node.input(kDiagonal).type == GS_INT64, "k is ", TypeName(node.input(kDiagonal).type),
              ", not int64");
      RequireOneElement(node, kDiagonal);
    }
    node.SetOutput(0, data.type, data.shape);
  }

  bool upper;
};

}  // namespace gs::ops
