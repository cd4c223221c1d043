// The element-wise functions that have parameters.
#pragma once

#include "gearshift/ops/elementwise/functions.hpp"

namespace gs::ops {

struct Gelu : FloatFunction {
  explicit Gelu(Attributes given) : by_tanh(given.Choice<bool>("approximate", {"none", "tanh"})) {}

  bool by_tanh;
};

struct LeakyRelu : FloatFunction {
  explicit LeakyRelu(Attributes given) : alpha(given.Float("alpha", 0.01F)) {}

  float alpha;
};

// Elu, Celu, Swish and ThresholdedRelu.
struct AlphaFunction : FloatFunction {
  explicit AlphaFunction(Attributes given) : alpha(given.Float("alpha", 1)) {}

  float alpha;
};

// Swish of the gate, times the other input.
struct SwiGlu : Elementwise<2, kFloats> {
  explicit SwiGlu(Attributes given) : alpha(given.Float("alpha", 1)) {}

  float alpha;
};

struct Selu : FloatFunction {
  explicit Selu(Attributes given)
      : alpha(given.Float("alpha", 1.67326319F)), gamma(given.Float("gamma", 1.05070102F)) {}

  float alpha;
  float gamma;
};

struct HardSigmoid : FloatFunction {
  explicit HardSigmoid(Attributes given)
      : alpha(given.Float("alpha", 0.2F)), beta(given.Float("beta", 0.5F)) {}

  float alpha;
  float beta;
};

struct Shrink : Elementwise<1, kNumbers> {
  explicit Shrink(Attributes given)
      : lambd(given.Float("lambd", 0.5F)), bias(given.Float("bias", 0)) {}

  float lambd;
  float bias;
};

// Before opset 7, a slope of a lower rank was meant for the channels.
struct PRelu {
  enum Input : size_t { kX, kSlope };

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& x = TypedInput(node, kX, kNumbers);
    const gs_shape& slope = InputLike(node, kSlope, x).shape;
    RequireSupport(
        node.opset() >= 7 || slope.rank == x.shape.rank || SizeProduct(slope).size() == 1,
        "a slope for each channel is supported from opset 7");
    RequireBroadcastsTo("the slope", slope, x.shape);
    node.SetOutput(0, x.type, x.shape);
  }
};

// The bounds are attributes before opset 11.
struct Clip {
  enum Input : size_t { kX, kMin, kMax };

  explicit Clip(Attributes given)
      : min(given.OptionalFloat("min")),
        max(given.OptionalFloat("max")),
        bounds_are_inputs(given.opset() >= 11) {}

  void Check(Node node) const {
    RequireArity(node, 1, bounds_are_inputs ? 2 : 0);
    Require(!bounds_are_inputs || !(min || max), "min and max must be inputs in opset ",
            node.opset());
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, bounds_are_inputs ? kNumbers : kFloats);
    for (const size_t bound : {kMin, kMax}) {
      if (!node.HasInput(bound)) continue;
      InputLike(node, bound, x);
      RequireOneElement(node, bound);
    }
    node.SetOutput(0, x.type, x.shape);
  }

  std::optional<float> min;
  std::optional<float> max;
  bool bounds_are_inputs;
};

}  // namespace gs::ops
