// com.microsoft.GroupQueryAttention.
#pragma once

#include "gearshift/ops/attention/cache.hpp"
#include "gearshift/ops/attention/masks.hpp"

namespace gs::ops {

// Without a key and a value, their heads follow the query's.
struct GroupQueryAttention {
  enum Input : size_t {
    kQ,
    kK,
    kV,
    kPastKey,
    kPastValue,
    kLastKeys,  // seqlens_k
    kTotalLength,
    kCos,
    kSin,
    kPositions,
    kBias,
    kSinks
  };

  static constexpr uint64_t kValueInputs = Inputs({kTotalLength});

  explicit GroupQueryAttention(Attributes given)
      : cache(given, kPastKey),
        q_heads(HeadCount(given, "num_heads", true)),
        kv_heads(HeadCount(given, "kv_num_heads", true)),
        window(given.Int("local_window_size", -1)),
        scale(given.Float("scale", 0)),
        softcap(Softcap(given)),
        causal(given.Flag("causal", true)),
        rotates(given.Int("do_rotary", 0) == 1),
        interleaved(given.Int("rotary_interleaved", 0) == 1),
        smooths_softmax(given.Int("smooth_softmax", 0) == 1) {
    for (const char* name : {"k_quant_type", "v_quant_type"}) {
      RequireSupport(given.String(name, "NONE") == "NONE", name, " must be NONE");
    }
    for (const char* name : {"qk_output", "sliding_window_cache"}) {
      RequireSupport(!given.Flag(name), name, " must be 0");
    }
    // These serve what is refused.
    given.Ignore({"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
  }

  void Check(Node node) const {
    for (size_t input = kSinks + 1; input < node.input_count(); ++input) {
      RequireSupport(!node.HasInput(input),
                     "inputs after head_sink are not supported, and it has input ", input);
    }
    RequireSupport(!node.HasOutput(3), "output_qk is not supported");
    RequireArity(node, 1, node.input_count(), 4);
    Require(node.HasInput(kK) == node.HasInput(kV), "a key and a value come together");
    cache.Check(node);
    Require(window == -1 || (window > 0 && causal), "local_window_size is ", window,
            ", but must be -1, or above zero in causal attention");
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, kQ, kFloats);
    const HeadShapes heads = Split(node);
    heads.RequireAgreement();
    const int64_t batch = query.shape.sizes[0];
    const int64_t tokens = query.shape.sizes[1];
    const int64_t past = cache.CheckedPastLength(node, heads);
    const int64_t total = TotalLength(node);
    Require(total < 0 || tokens < 0 || past < 0 || (total >= tokens && total - tokens <= past),
            "total_sequence_length is ", total, ", but there are ", tokens,
            " tokens and a past of ", past);

    const gs_shape& last_keys = TypedInput(node, kLastKeys, kOnlyInt32).shape;
    Require(MayBeEqual(SizeProduct(last_keys).size(), batch), "seqlens_k has shape ", last_keys,
            ", but the batch is ", batch);
    if (rotates) CheckRotation(node, heads.q);
    CheckScoreBias(node, kBias, heads.Scores(total));
    if (node.HasInput(kSinks)) {
      RequireShape("head_sink", InputLike(node, kSinks, query).shape, MakeShape({q_heads}));
    }
    node.SetOutput(0, query.type, JoinHeads(heads.q));
    // A past that is longer than the tokens so far is a buffer with room in it.
    cache.SetPresents(node, heads, past < 0 || total < 0 ? GS_UNKNOWN_SIZE : std::max(past, total));
  }

  KvCache cache;
  int64_t q_heads;
  int64_t kv_heads;
  int64_t window;  // -1: no limit.
  float scale;     // 0: 1 / sqrt(size).
  float softcap;
  bool causal;
  bool rotates;
  bool interleaved;
  bool smooths_softmax;  // Each head has a sink, of 0 unless kSinks gives it.

 private:
  HeadShapes Split(Node node) const {
    const gs_tensor& query = node.input(kQ);
    RequireShape("query", query.shape, UnknownShape(3));
    if (!node.HasInput(kK)) {
      const gs_shape packed = SplitHeads("query", query.shape, q_heads + 2 * kv_heads);
      const gs_shape shared = WithSize(packed, kHeadAxis, kv_heads);
      return {WithSize(packed, kHeadAxis, q_heads), shared, shared};
    }
    const gs_shape& key = InputLike(node, kK, query).shape;
    RequireShape("key", key, WithSize(query.shape, 2, GS_UNKNOWN_SIZE));
    RequireShape("value", InputLike(node, kV, query).shape, key);
    const gs_shape shared = SplitHeads("key", key, kv_heads);
    return {SplitHeads("query", query.shape, q_heads), shared, shared};
  }

  static int64_t TotalLength(Node node) {
    const gs_tensor& tensor = TypedInput(node, kTotalLength, kOnlyInt32);
    RequireOneElement(node, kTotalLength);
    if (!node.HasValue(kTotalLength)) return GS_UNKNOWN_SIZE;
    const int64_t total = *Data<const int32_t>(tensor);
    Require(total >= 0, "total_sequence_length is ", total);
    return total;
  }

  static void CheckRotation(Node node, const gs_shape& q) {
    const gs_shape& cos = InputLike(node, kCos, node.input(kQ)).shape;
    RequireShape("cos_cache", cos, UnknownShape(2));
    RequireShape("sin_cache", InputLike(node, kSin, node.input(kQ)).shape, cos);
    Require(q.sizes[kSizeAxis] < 0 || cos.sizes[1] <= q.sizes[kSizeAxis] / 2,
            "cos_cache has shape ", cos, ", but a head has size ", q.sizes[kSizeAxis]);
    if (!node.HasInput(kPositions)) return;
    RequireShape("position_ids", TypedInput(node, kPositions, kOnlyInt64).shape,
                 MakeShape({q.sizes[kBatchAxis], q.sizes[kTokenAxis]}));
  }
};

}  // namespace gs::ops
