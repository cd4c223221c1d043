// Shapes of LinearAttention and CausalConvWithState, which carry a state from step to step.
#include "operators/builtin.hpp"
#include "operators/heads.hpp"

namespace gs::lowering {
namespace {

struct LinearAttention {
  explicit LinearAttention(Node node)
      : q_heads(HeadCount(node, "q_num_heads", true)),
        kv_heads(HeadCount(node, "kv_num_heads", true)) {
    RequireArity(node, 3, 3, 2);
    RequireKnownAttributes(node,
                           {"q_num_heads", "kv_num_heads", "scale", "update_rule", "chunk_size"});
    RequireSupport(q_heads % kv_heads == 0, "q_num_heads must be a multiple of kv_num_heads");
    const std::string_view rule = node.String("update_rule", "gated_delta");
    Require(rule == "linear" || rule == "gated" || rule == "delta" || rule == "gated_delta",
            "update_rule is '", rule, "', not linear, gated, delta or gated_delta");
    Require(node.HasInput(kDecay) == rule.starts_with("gated") &&
                node.HasInput(kBeta) == rule.ends_with("delta"),
            "the gated rules take decay and the delta rules take beta, but update_rule is ", rule);
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, 0, kFloats);
    RequireShape("query", query.shape, UnknownShape(3));
    const auto tokens = [&](int64_t width) {
      return MakeShape({query.shape.sizes[0], query.shape.sizes[1], width});
    };
    const auto width_of = [&](const char* name, size_t input) {
      RequireShape(name, InputLike(node, input, query).shape, tokens(GS_UNKNOWN_SIZE));
      return node.input(input).shape.sizes[2];
    };
    const int64_t key_size = SplitHeads("query", query.shape, q_heads).sizes[kSizeAxis];
    const int64_t key_width = width_of("key", 1);
    RequireSupport(
        MayBeEqual(SplitHeads("key", tokens(key_width), kv_heads).sizes[kSizeAxis], key_size),
        "the key must have kv_num_heads heads of the query's size");
    gs_shape context = SplitHeads("value", tokens(width_of("value", 2)), kv_heads);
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
    node.SetOutput(1, node.input(node.HasInput(kPast) ? kPast : 0).type, state);
  }

  static constexpr size_t kPast = 3;
  static constexpr size_t kDecay = 4;
  static constexpr size_t kBeta = 5;
  int64_t q_heads;
  int64_t kv_heads;
};

struct CausalConvWithState {
  explicit CausalConvWithState(Node node) {
    RequireArity(node, 2, 2, 2);
    RequireKnownAttributes(node, {"activation", "ndim"});
    RequireSupport(node.Int("ndim", 1) == 1, "ndim must be 1");
    const std::string_view name = node.String("activation", "none");
    Require(name == "none" || name == "silu" || name == "swish", "activation is '", name,
            "', not none, silu or swish");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    RequireShape("input", x.shape, UnknownShape(3));
    const int64_t channels = x.shape.sizes[1];
    const gs_shape& weight = InputLike(node, 1, x).shape;
    RequireShape("weight", weight, MakeShape({channels, 1, GS_UNKNOWN_SIZE}));
    const int64_t taps = weight.sizes[2];
    Require(taps != 0, "weight has shape ", weight, ", with no elements");
    if (node.HasInput(2)) RequireShape("bias", InputLike(node, 2, x).shape, MakeShape({channels}));
    const gs_shape state =
        MakeShape({x.shape.sizes[0], channels, taps < 0 ? GS_UNKNOWN_SIZE : taps - 1});
    if (node.HasInput(3)) RequireShape("past_state", InputLike(node, 3, x).shape, state);
    node.SetOutput(0, x.type, x.shape);
    node.SetOutput(1, x.type, state);
  }
};

}  // namespace

void AddRecurrentOperators(OperatorSet& set) {
  set.AddOperator<LinearAttention>("", "LinearAttention", {.first_opset = 27});
  set.AddOperator<LinearAttention>("com.microsoft", "LinearAttention");
  set.AddOperator<CausalConvWithState>("", "CausalConvWithState", {.first_opset = 27});
  set.AddOperator<CausalConvWithState>("com.microsoft", "CausalConvWithState");
}

}  // namespace gs::lowering
