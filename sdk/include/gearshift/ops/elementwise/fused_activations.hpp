// The activations of com.microsoft, some with a bias, and gearshift.GatedSilu.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// Gelu, QuickGelu, FastGelu and BiasGelu.
struct BiasedActivation {
  enum Input : size_t { kX, kBias };

  explicit BiasedActivation(Attributes given)
      : alpha(given.op() == "QuickGelu" ? given.Float("alpha", 1.702F) : 1) {}

  static void Check(Node node) {
    RequireArity(node, node.op() == "BiasGelu" ? 2 : 1, node.op() == "FastGelu" ? 1 : 0);
  }

  static void Infer(Node node) {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    RequireRows(node, kBias, x);
    node.SetOutput(0, x.type, x.shape);
  }

  float alpha;  // QuickGelu is x * Sigmoid(alpha * x).
};

struct GatedSilu {
  enum Input : size_t { kGate, kUp };

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& gate = TypedInput(node, kGate, kFloats);
    node.SetOutput(0, gate.type, Broadcast(gate.shape, InputLike(node, kUp, gate).shape));
  }
};

}  // namespace gs::ops
