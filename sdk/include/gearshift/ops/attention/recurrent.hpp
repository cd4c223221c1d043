// LinearAttention and CausalConvWithState, which carry a state from step to step.
#pragma once

#include "gearshift/ops/attention/heads.hpp"

namespace gs::ops {

// For an attribute that ONNX Runtime adds, and that is supported only at its default.
inline void RequireDefault(Attributes given, std::string_view name, int64_t fallback) {
  if (!given.is_microsoft()) return;
  RequireSupport(given.Int(name, fallback) == fallback, name, " must be ", fallback);
}

struct LinearAttention {
  enum Input : size_t { kQ, kK, kV, kPast, kDecay, kBeta };
  enum Output : size_t { kPresent = 1 };

  explicit LinearAttention(Attributes given)
      : q_heads(HeadCount(given, "q_num_heads", true)),
        kv_heads(HeadCount(given, "kv_num_heads", true)),
        scale(given.Float("scale", 0)) {
    const std::string_view rule = given.String("update_rule", "gated_delta");
    Require(rule == "linear" || rule == "gated" || rule == "delta" || rule == "gated_delta",
            "update_rule is '", rule, "', not linear, gated, delta or gated_delta");
    is_gated = rule.starts_with("gated");
    is_delta = rule.ends_with("delta");
    given.Ignore({"chunk_size"});
    RequireDefault(given, "state_window", 0);
  }

  void Check(Node node) const {
    RequireArity(node, 3, 3, 2);
    RequireSupport(q_heads % kv_heads == 0, "q_num_heads must be a multiple of kv_num_heads");
    Require(node.HasInput(kDecay) == is_gated && node.HasInput(kBeta) == is_delta,
            "the gated rules take decay and the delta rules take beta, but update_rule is ",
            is_gated ? "" : "not ", "gated and ", is_delta ? "" : "not ", "delta");
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, kQ, kFloats);
    RequireShape("query", query.shape, UnknownShape(3));
    const auto tokens = [&](int64_t width) {
      return MakeShape({query.shape.sizes[0], query.shape.sizes[1], width});
    };
    const auto width_of = [&](const char* name, size_t input) {
      RequireShape(name, InputLike(node, input, query).shape, tokens(GS_UNKNOWN_SIZE));
      return node.input(input).shape.sizes[2];
    };
    const int64_t key_size = SplitHeads("query", query.shape, q_heads).sizes[kSizeAxis];
    const int64_t key_width = width_of("key", kK);
    RequireSupport(
        MayBeEqual(SplitHeads("key", tokens(key_width), kv_heads).sizes[kSizeAxis], key_size),
        "the key must have kv_num_heads heads of the query's size");
    gs_shape context = SplitHeads("value", tokens(width_of("value", kV)), kv_heads);
    const gs_shape state =
        MakeShape({query.shape.sizes[0], kv_heads, key_size, context.sizes[kSizeAxis]});
    if (node.HasInput(kPast))
      RequireShape("past_state", TypedInput(node, kPast, kFloats).shape, state);
    if (node.HasInput(kDecay)) {
      const int64_t width = width_of("decay", kDecay);
      Require(width == kv_heads || MayBeEqual(width, key_width),
              "decay must have one element for each head, or for each of the key's");
    }
    if (node.HasInput(kBeta)) {
      const int64_t width = width_of("beta", kBeta);
      Require(width == 1 || MayBeEqual(width, kv_heads),
              "beta must have one element for each head, or one for all");
    }
    context.sizes[kHeadAxis] = q_heads;
    node.SetOutput(0, query.type, JoinHeads(context));
    node.SetOutput(kPresent, node.input(node.HasInput(kPast) ? kPast : kQ).type, state);
  }

  int64_t q_heads;
  int64_t kv_heads;
  float scale;  // 0: 1 / sqrt(size).
  bool is_gated;
  bool is_delta;
};

struct CausalConvWithState {
  enum Input : size_t { kX, kWeight, kBias, kPast };
  enum Output : size_t { kPresent = 1 };

  explicit CausalConvWithState(Attributes given)
      : applies_silu(given.Choice<bool>("activation", {"none", "silu", "swish"})) {
    for (const char* name : {"ndim", "dilation"}) RequireDefault(given, name, 1);
    for (const char* name : {"channels_last", "input_channels", "input_channel_offset",
                             "state_length", "state_update_capacity", "state_window"}) {
      RequireDefault(given, name, 0);
    }
    RequireDefault(given, "state_channels_last", -1);
  }

  static void Check(Node node) { RequireArity(node, 2, 2, 2); }

  static void Infer(Node node) {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    RequireShape("input", x.shape, UnknownShape(3));
    const int64_t channels = x.shape.sizes[1];
    const gs_shape& weight = InputLike(node, kWeight, x).shape;
    RequireShape("weight", weight, MakeShape({channels, 1, GS_UNKNOWN_SIZE}));
    const int64_t taps = weight.sizes[2];
    Require(taps != 0, "weight has shape ", weight, ", with no elements");
    if (node.HasInput(kBias))
      RequireShape("bias", InputLike(node, kBias, x).shape, MakeShape({channels}));
    const gs_shape state =
        MakeShape({x.shape.sizes[0], channels, taps < 0 ? GS_UNKNOWN_SIZE : taps - 1});
    if (node.HasInput(kPast)) RequireShape("past_state", InputLike(node, kPast, x).shape, state);
    node.SetOutput(0, x.type, x.shape);
    node.SetOutput(kPresent, x.type, state);
  }

  bool applies_silu;
};

}  // namespace gs::ops
