// The convolutions.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/windows/window_rule.hpp"

namespace gs::ops {

// What all convolutions share.
struct FilterRule {
  explicit FilterRule(Attributes given)
      : layout(given),
        window(given, {.output = given.op() == "ConvTranspose"}),
        groups(given.Int("group", 1)) {
    Require(groups > 0 && groups <= INT32_MAX, "group is ", groups);
  }

  gs_shape Kernel(const gs_shape& x, const gs_shape& w) const {
    Require(w.rank == x.rank && w.rank >= 3, "weights of ", w, " do not fit an image of ", x);
    Require(w.sizes[0] < 0 || w.sizes[0] % groups == 0, "weights of ", w, " do not divide into ",
            groups, " groups");
    return SubShape(w, 2, w.rank);
  }

  int64_t InAllGroups(int64_t size) const {
    if (groups == 1) return size;
    RequireSupport(size <= INT32_MAX, "a group has ", size, " channels");
    return size < 0 ? GS_UNKNOWN_SIZE : size * groups;
  }

  void RequireChannels(const gs_shape& x, int64_t wanted) const {
    Require(MayBeEqual(layout.Channels(x), wanted), "the image has ", layout.Channels(x),
            " channels, but the weights are for ", wanted);
  }

  gs_shape Convolved(const gs_shape& x, const gs_shape& w) const {
    const Window placed = window.Over(layout.Extent(x), Kernel(x, w));
    RequireChannels(x, InAllGroups(w.sizes[1]));
    return layout.Shape(x.sizes[0], w.sizes[0], placed.Sizes(&WindowAxis::places));
  }

  ImageLayout layout;
  WindowRule window;
  int64_t groups;
};

inline void RequireFilterBias(Node node, size_t input, gs_type type, int64_t channels) {
  if (!node.HasInput(input)) return;
  const gs_tensor& bias = node.input(input);
  Require(bias.type == type && bias.shape.rank == 1 && MayBeEqual(bias.shape.sizes[0], channels),
          "the bias is ", TypeName(bias.type), bias.shape, ", but must be ", TypeName(type),
          MakeShape({channels}));
}

// Conv, and gearshift.ChannelsLastConv, which alone has the residual and the activation.
struct Conv : FilterRule {
  enum Input : size_t { kX, kWeights, kBias, kResidual };

  explicit Conv(Attributes given)
      : FilterRule(given),
        applies_relu(given.is_fused() &&
                     given.Choice<bool>("activation", {"none", "relu"}, GS_UNSUPPORTED)) {}

  void Check(Node node) const { RequireArity(node, 2, layout.channels_last() ? 2 : 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    const gs_shape y = Convolved(x.shape, InputLike(node, kWeights, x).shape);
    RequireFilterBias(node, kBias, x.type, layout.Channels(y));
    node.SetOutput(
        0, x.type,
        node.HasInput(kResidual) ? Broadcast(y, InputLike(node, kResidual, x).shape) : y);
  }

  bool applies_relu;  // After the residual is added.
};

struct ConvTranspose : FilterRule {
  enum Input : size_t { kX, kWeights, kBias };

  explicit ConvTranspose(Attributes given) : FilterRule(given) {}

  static void Check(Node node) { RequireArity(node, 2, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    const gs_shape& w = InputLike(node, kWeights, x).shape;
    const Window placed = window.Under(layout.Extent(x.shape), Kernel(x.shape, w));
    RequireChannels(x.shape, w.sizes[0]);
    const int64_t channels = InAllGroups(w.sizes[1]);
    RequireFilterBias(node, kBias, x.type, channels);
    node.SetOutput(0, x.type,
                   layout.Shape(x.shape.sizes[0], channels, placed.Sizes(&WindowAxis::pixels)));
  }
};

// A scale or zero point: one for the tensor, or one for each of its channels.
inline void RequireFilterParameter(Node node, size_t input, gs_type type, int64_t channels = 1) {
  if (!node.HasInput(input)) return;
  const gs_tensor& tensor = node.input(input);
  const int64_t count = SizeFromEnd(tensor.shape, 1);
  Require(tensor.type == type, "input ", input, " is ", TypeName(tensor.type), ", but must be ",
          TypeName(type));
  Require(tensor.shape.rank <= 1 && (count == 1 || MayBeEqual(count, channels)), "input ", input,
          " has shape ", tensor.shape, ", but must hold one element",
          channels == 1 ? "" : ", or one for each filter");
}

// ConvInteger, and QLinearConv, which rounds the same sums to bytes.
struct IntegerConv : FilterRule {
  struct InputNumbers {
    size_t w = 1;
    size_t x_zero = 2;
    size_t w_zero = 3;
    size_t x_scale = kNoInput;
    size_t w_scale = kNoInput;
    size_t y_scale = kNoInput;
    size_t y_zero = kNoInput;
    size_t bias = kNoInput;
  };

  explicit IntegerConv(Attributes given) : FilterRule(given), rounds(given.op() == "QLinearConv") {
    if (!rounds) return;
    inputs = {.w = 3,
              .x_zero = 2,
              .w_zero = 5,
              .x_scale = 1,
              .w_scale = 4,
              .y_scale = 6,
              .y_zero = 7,
              .bias = 8};
  }

  void Check(Node node) const { RequireArity(node, rounds ? 8 : 2, rounds ? 1 : 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kByteTypes);
    const gs_tensor& w = TypedInput(node, inputs.w, kByteTypes);
    const gs_type type = rounds ? TypedInput(node, inputs.y_zero, kByteTypes).type : GS_INT32;
    const gs_shape y = Convolved(x.shape, w.shape);
    RequireFilterParameter(node, inputs.x_scale, GS_FLOAT32);
    RequireFilterParameter(node, inputs.x_zero, x.type);
    RequireFilterParameter(node, inputs.w_scale, GS_FLOAT32, y.sizes[1]);
    RequireFilterParameter(node, inputs.w_zero, w.type, y.sizes[1]);
    RequireFilterParameter(node, inputs.y_scale, GS_FLOAT32);
    RequireFilterParameter(node, inputs.y_zero, type);
    RequireFilterBias(node, inputs.bias, GS_INT32, y.sizes[1]);
    node.SetOutput(0, type, y);
  }

  InputNumbers inputs;
  bool rounds;
};

}  // namespace gs::ops
