// com.microsoft's quantised layers of a transformer. The operators that lowering writes them as
// check more of their inputs.
#pragma once

#include "gearshift/ops/attention/multi_head.hpp"

namespace gs::ops {

// Attention with quantised input and weights.
struct QAttention : MultiHeadAttributes {
  enum Input : size_t {
    kX,
    kWeight,
    kBias,
    kXScale,
    kWeightScale,
    kMask,
    kXZero,
    kWeightZero,
    kPast
  };
  enum Output : size_t { kPresent = 1 };

  explicit QAttention(Attributes given) : MultiHeadAttributes(given) {
    for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
      RequireSupport(!given.Flag(name), name, " must be 0");
    }
  }

  static void Check(Node node) { RequireArity(node, 5, 4, 2); }

  void Infer(Node node) const {
    const gs_shape& x = TypedInput(node, kX, kByteTypes).shape;
    RequireShape("input", x, UnknownShape(3));
    const gs_shape& weights = TypedInput(node, kWeight, kByteTypes).shape;
    RequireShape("weight", weights, MakeShape({x.sizes[2], GS_UNKNOWN_SIZE}));
    const int64_t width = weights.sizes[1] < 0 ? GS_UNKNOWN_SIZE : weights.sizes[1] / 3;
    const gs_type type = TypedInput(node, kBias, kFloats).type;
    const gs_shape cache = MakeShape({2, x.sizes[0], head_count, GS_UNKNOWN_SIZE, GS_UNKNOWN_SIZE});
    if (node.HasInput(kPast)) RequireShape("past", node.input(kPast).shape, cache);
    node.SetOutput(0, type, WithSize(x, 2, width));
    node.SetOutput(kPresent, type, cache);
  }
};

// EmbedLayerNormalization with quantised tables, gamma and beta.
struct QEmbedNormalization {
  enum Input : size_t {
    kWordIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kGamma,
    kBeta,
    kMask
  };
  enum Output : size_t { kLengths = 1 };

  // The inputs that go with each of kWords to kBeta.
  static constexpr size_t ScaleOf(Input codes) { return codes + 6; }
  static constexpr size_t ZeroOf(Input codes) { return codes + 11; }

  explicit QEmbedNormalization(Attributes given) : epsilon(given.Float("epsilon", 1e-12F)) {}

  static void Check(Node node) {
    RequireArity(node, 1, ZeroOf(kBeta), 2);
    Require(node.HasInput(kSegmentIds) == node.HasInput(kSegments),
            "segment ids and their embedding come together");
  }

  static void Infer(Node node) {
    const gs_shape& ids = TypedInput(node, kWordIds, kOnlyInt32).shape;
    RequireShape("input_ids", ids, UnknownShape(2));
    for (const Input codes : {kWords, kPositions, kSegments, kGamma, kBeta}) {
      if (codes == kSegments && !node.HasInput(codes)) continue;
      RequireShape("a weight", TypedInput(node, codes, kByteTypes).shape,
                   UnknownShape(codes < kGamma ? 2 : 1));
      TypedInput(node, ScaleOf(codes), kOnlyFloat32);
    }
    if (node.HasInput(kMask)) RequireShape("mask", TypedInput(node, kMask, kOnlyInt32).shape, ids);
    node.SetOutput(0, GS_FLOAT32,
                   MakeShape({ids.sizes[0], ids.sizes[1], node.input(kWords).shape.sizes[1]}));
    node.SetOutput(kLengths, GS_INT32, MakeShape({ids.sizes[0]}));
  }

  float epsilon;
};

}  // namespace gs::ops
