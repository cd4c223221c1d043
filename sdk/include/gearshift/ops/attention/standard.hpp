// ONNX's own Attention.
#pragma once

#include "gearshift/ops/attention/cache.hpp"
#include "gearshift/ops/attention/masks.hpp"

namespace gs::ops {

struct Attention {
  enum Input : size_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kLengths };
  enum Output : size_t { kScores = 3 };
  enum class ScoreStage : int64_t { kProduct, kCapped, kMasked, kSoftmax };

  explicit Attention(Attributes given)
      : cache(given, kPastKey),
        q_heads(HeadCount(given, "q_num_heads", false)),
        kv_heads(HeadCount(given, "kv_num_heads", false)),
        score_stage(ReadStage(given)),
        scale(given.OptionalFloat("scale")),
        softcap(Softcap(given)),
        softmax_type(TypeAttribute(given, "softmax_precision", GS_FLOAT32)),
        causal(given.Flag("is_causal")),
        mask_may_be_short(given.opset() >= kPaddingSinceOpset) {
    for (const char* name : {"left_window_size", "right_window_size"}) {
      RequireSupport(given.Int(name, -1) == -1, name, " must be -1");
    }
  }

  void Check(Node node) const {
    RequireArity(node, 3, node.opset() >= kPaddingSinceOpset ? 4 : 3, 4);
    cache.Check(node);
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, kQ, kFloats);
    const HeadShapes heads{SplitHeads("Q", query.shape, q_heads),
                           SplitHeads("K", InputLike(node, kK, query).shape, kv_heads),
                           SplitHeads("V", TypedInput(node, kV, kFloats).shape, kv_heads)};
    heads.RequireAgreement();
    const gs_shape scores = heads.Scores(cache.InferPresents(node, heads));
    if (node.HasInput(kMask)) CheckMask(node, scores);
    if (node.HasInput(kLengths)) {
      Require(!node.HasInput(kPastKey), "nonpad_kv_seqlen cannot come with a past");
      RequireShape("nonpad_kv_seqlen", TypedInput(node, kLengths, kOnlyInt64).shape,
                   MakeShape({query.shape.sizes[kBatchAxis]}));
    }
    node.SetOutput(0, query.type,
                   query.shape.rank == 3 ? JoinHeads(heads.Context()) : heads.Context());
    node.SetOutput(kScores, query.type, scores);
  }

  KvCache cache;
  int64_t q_heads;  // Both may be 0 for inputs of rank 4.
  int64_t kv_heads;
  ScoreStage score_stage;      // What the output kScores shows.
  std::optional<float> scale;  // Without it, 1 / sqrt(size).
  float softcap;
  gs_type softmax_type;
  bool causal;
  bool mask_may_be_short;  // It then hides the keys beyond its end.

 private:
  static constexpr int64_t kPaddingSinceOpset = 24;

  static ScoreStage ReadStage(Attributes given) {
    const int64_t mode = given.Int("qk_matmul_output_mode", 0);
    Require(mode >= 0 && mode <= 3, "qk_matmul_output_mode is ", mode, ", not 0 to 3");
    return static_cast<ScoreStage>(mode);
  }

  void CheckMask(Node node, gs_shape scores) const {
    const gs_shape& mask = MaskShape(node, kMask);
    int64_t& keys = scores.sizes[kSizeAxis];
    if (mask_may_be_short) {
      Require(mask.rank > 0, "attn_mask must have an axis");
      if (keys >= 0) keys = std::min(keys, SizeFromEnd(mask, 1));
    }
    RequireBroadcastsTo("attn_mask", mask, scores);
  }
};

}  // namespace gs::ops
