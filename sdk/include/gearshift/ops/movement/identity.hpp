// Identity and BitCast.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct Identity {
  static constexpr uint64_t kFlags = GS_OPERATOR_VIEW | GS_OPERATOR_MOVES_ONLY;

  static void Check(Node node) { RequireArity(node, 1); }

  static void Infer(Node node) { node.SetOutput(0, node.input(0).type, node.input(0).shape); }
};

// It is no view, since a view keeps its type.
struct BitCast {
  explicit BitCast(Attributes given) : type(TypeAttribute(given, "to")) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    Require(BitsOf(data.type) == BitsOf(type), TypeName(data.type), " and ", TypeName(type),
            " differ in size");
    RequireSupport(type != GS_BOOL || data.type == GS_BOOL, "not every byte is a bool");
    node.SetOutput(0, type, data.shape);
  }

  gs_type type;
};

}  // namespace gs::ops
