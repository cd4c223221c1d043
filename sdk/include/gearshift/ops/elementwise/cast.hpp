// Cast and CastLike.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// These concern only the 8-bit floats, which no tensor has here.
inline void IgnoreRounding(Attributes given) { given.Ignore({"saturate", "round_mode"}); }

struct Cast {
  explicit Cast(Attributes given) : to(TypeAttribute(given, "to")) { IgnoreRounding(given); }

  static void Check(Node node) { RequireArity(node, 1); }
  void Infer(Node node) const { node.SetOutput(0, to, node.input(0).shape); }

  gs_type to;
};

struct CastLike {
  enum Input : size_t { kX, kModel };

  explicit CastLike(Attributes given) { IgnoreRounding(given); }

  static void Check(Node node) { RequireArity(node, 2); }
  static void Infer(Node node) { node.SetOutput(0, node.input(kModel).type, node.input(kX).shape); }
};

}  // namespace gs::ops
