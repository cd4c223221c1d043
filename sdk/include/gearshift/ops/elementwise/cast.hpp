// Cast and CastLike.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// How a value becomes a float of 8 bits.
struct CastRounding {
  enum class Mode : uint8_t { kUp, kDown, kNearest };

  explicit CastRounding(Attributes given)
      : saturates(given.Flag("saturate", true)),
        mode(given.Choice<Mode>("round_mode", {"up", "down", "nearest"})) {}

  bool saturates;
  Mode mode;  // Of float8e8m0. The others take the nearest.
};

struct Cast : CastRounding {
  explicit Cast(Attributes given) : CastRounding(given), to(TypeAttribute(given, "to")) {}

  static void Check(Node node) { RequireArity(node, 1); }
  void Infer(Node node) const { node.SetOutput(0, to, node.input(0).shape); }

  gs_type to;
};

struct CastLike : CastRounding {
  enum Input : size_t { kX, kModel };

  explicit CastLike(Attributes given) : CastRounding(given) {}

  static void Check(Node node) { RequireArity(node, 2); }
  static void Infer(Node node) { node.SetOutput(0, node.input(kModel).type, node.input(kX).shape); }
};

}  // namespace gs::ops
