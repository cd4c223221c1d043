// The convolutions.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/windows/window_rule.hpp"

namespace gs::ops {

// What all convolutions share.
struct FilterRule {
  explicit FilterRule(Attributes given)
      : layout(given),
        is_transposed(given.op().ends_with("ConvTranspose")),
        window(given, {.output = is_transposed}),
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

  // Transposed, it lies on the result, and has a place for each of x's pixels.
  Window WindowOf(const gs_shape& x, const gs_shape& w) const {
    const gs_shape extent = layout.Extent(x);
    return is_transposed ? window.Under(extent, Kernel(x, w)) : window.Over(extent, Kernel(x, w));
  }

  gs_shape Convolved(const gs_shape& x, const gs_shape& w) const {
    const Window placed = WindowOf(x, w);
    if (is_transposed) {
      RequireChannels(x, w.sizes[0]);
      return layout.Shape(x.sizes[0], InAllGroups(w.sizes[1]), placed.Sizes(&WindowAxis::pixels));
    }
    RequireChannels(x, InAllGroups(w.sizes[1]));
    return layout.Shape(x.sizes[0], w.sizes[0], placed.Sizes(&WindowAxis::places));
  }

  ImageLayout layout;
  bool is_transposed;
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

// What a fused convolution does last. Its parameters are those of ONNX's operator of that name.
struct ConvActivation {
  // clang-format off
  enum class Kind : uint8_t {
    kNone, kRelu, kClip, kLeakyRelu, kSigmoid, kHardSigmoid, kHardSwish, kTanh, kSilu, kGelu
  };
  // clang-format on

  static constexpr std::array<std::string_view, 10> kNames{
      "none",         "relu",       "clip", "leaky_relu", "sigmoid",
      "hard_sigmoid", "hard_swish", "tanh", "silu",       "gelu"};

  explicit ConvActivation(Attributes given) {
    if (given.is_fused()) {
      const std::string_view name = given.String("activation", kNames[0]);
      const auto* found = std::find(kNames.begin(), kNames.end(), name);
      RequireSupport(found != kNames.end(), "the activation '", name, "' is unknown");
      kind = static_cast<Kind>(found - kNames.begin());
    } else if (given.op() == "FusedConv") {
      kind = given.Choice<Kind>(
          "activation",
          {"", "Relu", "Clip", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"},
          GS_UNSUPPORTED);
    } else {
      return;
    }
    const std::span<const float> listed = given.Floats("activation_params");
    const size_t needed =
        kind == Kind::kClip || kind == Kind::kHardSigmoid ? 2 : (kind == Kind::kLeakyRelu ? 1 : 0);
    Require(listed.size() >= needed, "activation_params has ", listed.size(),
            " entries, but the activation needs ", needed);
    std::copy_n(listed.begin(), needed, parameters.begin());
  }

  Kind kind = Kind::kNone;
  std::array<float, 2> parameters{};
};

// Conv and ConvTranspose, in either layout, and com.microsoft.FusedConv.
struct Conv : FilterRule {
  enum Input : size_t { kX, kWeights, kBias, kResidual };

  explicit Conv(Attributes given) : FilterRule(given), activation(given) {}

  static void Check(Node node) {
    RequireArity(node, 2, node.op() == "ChannelsLastConv" || node.op() == "FusedConv" ? 2 : 1);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    gs_shape y = Convolved(x.shape, InputLike(node, kWeights, x).shape);
    RequireFilterBias(node, kBias, x.type, layout.Channels(y));
    if (node.HasInput(kResidual)) {
      const gs_shape& residual = InputLike(node, kResidual, x).shape;
      if (!layout.channels_last()) RequireShape("Z", residual, y);
      y = Broadcast(y, residual);
    }
    node.SetOutput(0, x.type, y);
  }

  ConvActivation activation;  // After the residual is added.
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

// The convolutions of bytes. ConvInteger gives the sums, and QLinearConv rounds them to bytes.
// gearshift.DynamicConv takes and gives floats, and rounds x as DynamicQuantizeLinear.
struct IntegerConv : FilterRule {
  enum class Result : uint8_t { kSums, kBytes, kReals };

  struct InputNumbers {
    size_t w = 1;
    size_t x_zero = kNoInput;
    size_t w_zero = kNoInput;
    size_t x_scale = kNoInput;
    size_t w_scale = kNoInput;
    size_t y_scale = kNoInput;
    size_t y_zero = kNoInput;
    size_t bias = kNoInput;
  };

  explicit IntegerConv(Attributes given) : FilterRule(given), activation(given) {
    if (given.op() == "QLinearConv") {
      result = Result::kBytes;
      inputs = {.w = 3,
                .x_zero = 2,
                .w_zero = 5,
                .x_scale = 1,
                .w_scale = 4,
                .y_scale = 6,
                .y_zero = 7,
                .bias = 8};
    } else if (given.is_fused()) {
      result = Result::kReals;
      inputs = {.w_zero = 4, .w_scale = 3, .bias = Conv::kBias};
    }
  }

  void Check(Node node) const {
    if (result != Result::kReals) {
      return result == Result::kBytes ? RequireArity(node, 8, 1) : RequireArity(node, 2, 2);
    }
    RequireArity(node, 2, 3);
    Require(node.HasInput(inputs.w_scale), "the weights' scale is missing");
  }

  void Infer(Node node) const {
    const bool is_dynamic = result == Result::kReals;
    const gs_tensor& x = TypedInput(node, 0, is_dynamic ? kOnlyFloat32 : kByteTypes);
    const gs_tensor& w = TypedInput(node, inputs.w, kByteTypes);
    const gs_type sum_type = is_dynamic ? GS_FLOAT32 : GS_INT32;
    const gs_type type =
        result == Result::kBytes ? TypedInput(node, inputs.y_zero, kByteTypes).type : sum_type;
    const gs_shape y = Convolved(x.shape, w.shape);
    RequireFilterParameter(node, inputs.x_scale, GS_FLOAT32);
    RequireFilterParameter(node, inputs.x_zero, x.type);
    RequireFilterParameter(node, inputs.w_scale, GS_FLOAT32, layout.Channels(y));
    RequireFilterParameter(node, inputs.w_zero, w.type, layout.Channels(y));
    RequireFilterParameter(node, inputs.y_scale, GS_FLOAT32);
    RequireFilterParameter(node, inputs.y_zero, type);
    RequireFilterBias(node, inputs.bias, sum_type, layout.Channels(y));
    node.SetOutput(0, type, y);
  }

  Result result = Result::kSums;
  InputNumbers inputs{.x_zero = 2, .w_zero = 3};
  ConvActivation activation;
};

}  // namespace gs::ops
