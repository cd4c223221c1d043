// Shapes of attention: the fused operator, ONNX's own, and the three of com.microsoft.
#include <algorithm>
#include <cmath>

#include "gearshift/cpp/group_query_rule.hpp"
#include "operators/builtin.hpp"
#include "operators/heads.hpp"

namespace gs::lowering {
namespace {

gs_shape WithSize(gs_shape shape, size_t axis, int64_t size) {
  shape.sizes[axis] = size;
  return shape;
}

// q, k and v, each as [batch, heads, tokens, size].
struct HeadShapes {
  void RequireAgreement() const {
    RequireShape(
        "the key, by heads,", k,
        MakeShape({q.sizes[kBatchAxis], GS_UNKNOWN_SIZE, GS_UNKNOWN_SIZE, q.sizes[kSizeAxis]}));
    RequireShape("the value, by heads,", v, WithSize(k, kSizeAxis, GS_UNKNOWN_SIZE));
    const int64_t heads = q.sizes[kHeadAxis];
    const int64_t shared = k.sizes[kHeadAxis];
    Require(heads < 0 || shared < 0 || (shared > 0 && heads % shared == 0), heads,
            " query heads cannot share ", shared, " key heads");
  }

  gs_shape Context() const { return WithSize(q, kSizeAxis, v.sizes[kSizeAxis]); }
  gs_shape Scores(int64_t keys) const { return WithSize(q, kSizeAxis, keys); }

  gs_shape q;
  gs_shape k;
  gs_shape v;
};

// The past key and value are neighbouring inputs, and the presents are outputs 1 and 2.
void RequireWholeCache(Node node, size_t past_key) {
  Require(node.HasInput(past_key) == node.HasInput(past_key + 1),
          "a past key and a past value come together");
  RequireSupport(
      node.HasOutput(1) == node.HasOutput(2) && (node.HasOutput(1) || !node.HasInput(past_key)),
      "a cache needs both present outputs");
}

int64_t CheckedPastLength(Node node, size_t past_key, const HeadShapes& heads) {
  if (!node.HasInput(past_key)) return 0;
  const gs_shape& keys = InputLike(node, past_key, node.input(0)).shape;
  const gs_shape& values = InputLike(node, past_key + 1, node.input(0)).shape;
  RequireShape("the past key", keys, WithSize(heads.k, kTokenAxis, GS_UNKNOWN_SIZE));
  RequireShape("the past value", values, WithSize(heads.v, kTokenAxis, keys.sizes[kTokenAxis]));
  return BetterKnown(values.sizes[kTokenAxis], keys.sizes[kTokenAxis]);
}

void SetPresents(Node node, const HeadShapes& heads, int64_t length) {
  node.SetOutput(1, node.input(0).type, WithSize(heads.k, kTokenAxis, length));
  node.SetOutput(2, node.input(0).type, WithSize(heads.v, kTokenAxis, length));
}

// Returns the number of keys, with the past.
int64_t InferCache(Node node, size_t past_key, const HeadShapes& heads) {
  const int64_t keys =
      SumOfSizes(CheckedPastLength(node, past_key, heads), heads.k.sizes[kTokenAxis]);
  SetPresents(node, heads, keys);
  return keys;
}

const gs_shape& MaskShape(Node node, size_t input) {
  const gs_tensor& mask = node.input(input);
  return mask.type == GS_BOOL ? mask.shape : InputLike(node, input, node.input(0)).shape;
}

void RequireSoftcap(Node node) {
  const float softcap = node.Float("softcap", 0);
  Require(softcap >= 0 && std::isfinite(softcap), "softcap must be finite and not negative");
}

struct FusedAttention {
  explicit FusedAttention(Node node)
      : q_order(node, "q_perm"),
        k_order(node, "k_perm"),
        v_order(node, "v_perm"),
        output_order(node, "output_perm"),
        kv_heads(HeadCount(node, "kv_heads", node.Has("repeats"))),
        repeats(HeadCount(node, "repeats", node.Has("kv_heads"))) {
    RequireArity(node, 3, 4, 3);
    RequireWholeCache(node, kPastKey);
    for (const char* name : {"q_perm", "k_perm", "v_perm", "output_perm"}) {
      Require(node.Ints(name).size() == kHeadRank, name, " must order 4 axes");
    }
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, 0, kFloats);
    const gs_shape q = q_order.Apply(query.shape);
    // Each key is a column.
    gs_shape k = Turned(WithPast(node, 0, Turned(k_order.Apply(InputLike(node, 1, query).shape))));
    gs_shape v = WithPast(node, 1, v_order.Apply(InputLike(node, 2, query).shape));
    if (repeats > 0) {
      k = Repeated("the key", k);
      v = Repeated("the value", v);
    }
    BroadcastSize(k.sizes[kHeadAxis], v.sizes[kHeadAxis]);
    gs_shape scores = Masked(node, MatMulShape(q, Ungrouped(k, q)));
    if (repeats > 0) {
      int64_t& keys = scores.sizes[kSizeAxis];
      keys = v.sizes[kTokenAxis] = BroadcastSize(keys, v.sizes[kTokenAxis]);
    }
    node.SetOutput(0, query.type, output_order.Apply(MatMulShape(scores, Ungrouped(v, q))));
  }

  static gs_shape Turned(gs_shape shape) {
    std::swap(shape.sizes[kTokenAxis], shape.sizes[kSizeAxis]);
    return shape;
  }

  static int64_t BroadcastSize(int64_t a, int64_t b) {
    return Broadcast(MakeShape({a}), MakeShape({b})).sizes[0];
  }

  // The keys or the values after their past, each as its own Concat gives it.
  static gs_shape WithPast(Node node, size_t side, gs_shape shape) {
    if (node.HasInput(kPastKey + side)) {
      const gs_shape& past = InputLike(node, kPastKey + side, node.input(0)).shape;
      RequireShape(side == 0 ? "the past key" : "the past value", past,
                   WithSize(shape, kTokenAxis, GS_UNKNOWN_SIZE));
      shape.sizes[kTokenAxis] = SumOfSizes(past.sizes[kTokenAxis], shape.sizes[kTokenAxis]);
    }
    node.SetOutput(1 + side, node.input(0).type, shape);
    return shape;
  }

  gs_shape Repeated(const char* name, const gs_shape& shape) const {
    const int64_t stored = shape.sizes[kHeadAxis];
    Require(stored == 1 || MayBeEqual(stored, kv_heads), name, " has ", stored,
            " heads, but must have ", kv_heads, " or 1");
    return WithSize(shape, kHeadAxis, kv_heads * repeats);
  }

  static gs_shape Masked(Node node, const gs_shape& scores) {
    Require(node.HasInput(kMask) || !node.HasInput(kVisible), "visible needs a mask");
    if (!node.HasInput(kMask)) return scores;
    const gs_shape& mask = MaskShape(node, kMask);
    Require(mask.rank <= kHeadRank, "mask has shape ", mask, ", with more than 4 axes");
    if (node.HasInput(kVisible)) {
      RequireBroadcastsTo("visible", TypedInput(node, kVisible, kBooleans).shape, mask);
    }
    return Broadcast(scores, mask);
  }

  // With a head for each of the query's, if they share these.
  static gs_shape Ungrouped(const gs_shape& shape, const gs_shape& q) {
    const int64_t heads = q.sizes[kHeadAxis];
    const int64_t shared = shape.sizes[kHeadAxis];
    if (shared <= 1 || (heads >= 0 && (heads == 0 || heads % shared != 0))) return shape;
    return WithSize(shape, kHeadAxis, heads < 0 ? GS_UNKNOWN_SIZE : heads);
  }

  enum : size_t { kMask = 3, kPastKey, kPastValue, kVisible };
  Permutation q_order;
  Permutation k_order;
  Permutation v_order;
  Permutation output_order;
  int64_t kv_heads;  // Both are 0 unless the keys and values stand for their repeats.
  int64_t repeats;
};

struct StandardAttention {
  explicit StandardAttention(Node node)
      : q_heads(HeadCount(node, "q_num_heads", false)),
        kv_heads(HeadCount(node, "kv_num_heads", false)) {
    RequireArity(node, 3, node.opset() >= 24 ? 4 : 3, 4);
    RequireKnownAttributes(node, {"is_causal", "kv_num_heads", "q_num_heads", "scale", "softcap",
                                  "qk_matmul_output_mode", "softmax_precision"});
    RequireWholeCache(node, kPastKey);
    RequireSoftcap(node);
    const int64_t mode = node.Int("qk_matmul_output_mode", 0);
    Require(mode >= 0 && mode <= 3, "qk_matmul_output_mode is ", mode, ", not 0 to 3");
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, 0, kFloats);
    const HeadShapes heads{SplitHeads("Q", query.shape, q_heads),
                           SplitHeads("K", InputLike(node, 1, query).shape, kv_heads),
                           SplitHeads("V", TypedInput(node, 2, kFloats).shape, kv_heads)};
    heads.RequireAgreement();
    const gs_shape scores = heads.Scores(InferCache(node, kPastKey, heads));
    if (node.HasInput(kMask)) CheckMask(node, scores);
    if (node.HasInput(kLengths)) {
      Require(!node.HasInput(kPastKey), "nonpad_kv_seqlen cannot come with a past");
      RequireShape("nonpad_kv_seqlen", TypedInput(node, kLengths, kOnlyInt64).shape,
                   MakeShape({query.shape.sizes[0]}));
    }
    node.SetOutput(0, query.type,
                   query.shape.rank == 3 ? JoinHeads(heads.Context()) : heads.Context());
    node.SetOutput(3, query.type, scores);
  }

  // Since opset 24 it may stop short of the last key.
  static void CheckMask(Node node, gs_shape scores) {
    const gs_shape& mask = MaskShape(node, kMask);
    int64_t& keys = scores.sizes[kSizeAxis];
    if (node.opset() >= 24) {
      Require(mask.rank > 0, "attn_mask must have an axis");
      if (keys >= 0) keys = std::min(keys, SizeFromEnd(mask, 1));
    }
    RequireBroadcastsTo("attn_mask", mask, scores);
  }

  enum : size_t { kMask = 3, kPastKey, kPastValue, kLengths };
  int64_t q_heads;
  int64_t kv_heads;
};

// A bias on the scores broadcasts only over the batch and the heads.
void CheckScoreBias(Node node, size_t input, const gs_shape& scores) {
  if (!node.HasInput(input)) return;
  const gs_shape& bias = InputLike(node, input, node.input(0)).shape;
  RequireShape("attention_bias", bias,
               WithSize(WithSize(scores, kBatchAxis, GS_UNKNOWN_SIZE), kHeadAxis, GS_UNKNOWN_SIZE));
  RequireBroadcastsTo("attention_bias", bias, scores);
}

struct GroupQueryAttention {
  explicit GroupQueryAttention(Node node)
      : q_heads(HeadCount(node, "num_heads", true)),
        kv_heads(HeadCount(node, "kv_num_heads", true)),
        rotates(node.Int("do_rotary", 0) == 1) {
    RequireKnownAttributes(
        node, {"num_heads", "kv_num_heads", "scale", "softcap", "causal", "local_window_size",
               "do_rotary", "rotary_interleaved", "smooth_softmax", "qk_output", "k_quant_type",
               "v_quant_type", "kv_cache_bit_width", "sliding_window_cache", "qk_norm_epsilon"});
    RefuseExtensions(node);
    RequireArity(node, 1, node.input_count(), 4);
    Require(node.HasInput(1) == node.HasInput(2), "a key and a value come together");
    RequireWholeCache(node, kPastKey);
    RequireSoftcap(node);
    const int64_t window = node.Int("local_window_size", -1);
    Require(window == -1 || (window > 0 && node.Int("causal", 1) != 0), "local_window_size is ",
            window, ", but must be -1, or above zero in causal attention");
  }

  static void RefuseExtensions(Node node) {
    for (const char* name : {"k_quant_type", "v_quant_type"}) {
      RequireSupport(node.String(name, "NONE") == "NONE", name, " must be NONE");
    }
    for (const char* name : {"qk_output", "sliding_window_cache"}) {
      RequireSupport(node.Int(name, 0) == 0, name, " must be 0");
    }
    for (size_t input = kSinks + 1; input < node.input_count(); ++input) {
      RequireSupport(!node.HasInput(input),
                     "inputs after head_sink are not supported, and it has input ", input);
    }
    RequireSupport(!node.HasOutput(3), "output_qk is not supported");
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, 0, kFloats);
    const HeadShapes heads = Split(node);
    heads.RequireAgreement();
    const int64_t batch = query.shape.sizes[0];
    const int64_t tokens = query.shape.sizes[1];
    const int64_t past = CheckedPastLength(node, kPastKey, heads);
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
    SetPresents(node, heads, past < 0 || total < 0 ? GS_UNKNOWN_SIZE : std::max(past, total));
  }

  HeadShapes Split(Node node) const {
    const gs_tensor& query = node.input(0);
    RequireShape("query", query.shape, UnknownShape(3));
    if (!node.HasInput(1)) {
      const gs_shape packed = SplitHeads("query", query.shape, q_heads + 2 * kv_heads);
      const gs_shape shared = WithSize(packed, kHeadAxis, kv_heads);
      return {WithSize(packed, kHeadAxis, q_heads), shared, shared};
    }
    const gs_shape& key = InputLike(node, 1, query).shape;
    RequireShape("key", key, WithSize(query.shape, 2, GS_UNKNOWN_SIZE));
    RequireShape("value", InputLike(node, 2, query).shape, key);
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
    const gs_shape& cos = InputLike(node, kCos, node.input(0)).shape;
    RequireShape("cos_cache", cos, UnknownShape(2));
    RequireShape("sin_cache", InputLike(node, kSin, node.input(0)).shape, cos);
    Require(q.sizes[kSizeAxis] < 0 || cos.sizes[1] <= q.sizes[kSizeAxis] / 2,
            "cos_cache has shape ", cos, ", but a head has size ", q.sizes[kSizeAxis]);
    if (!node.HasInput(kPositions)) return;
    RequireShape("position_ids", TypedInput(node, kPositions, kOnlyInt64).shape,
                 MakeShape({q.sizes[kBatchAxis], q.sizes[kTokenAxis]}));
  }

  using enum group_query::Input;
  int64_t q_heads;
  int64_t kv_heads;
  bool rotates;
};

void CheckPaddingMask(Node node, size_t input, const gs_shape& scores) {
  if (!node.HasInput(input)) return;
  const gs_shape& mask = TypedInput(node, input, kOnlyInt32).shape;
  const int64_t batch = scores.sizes[kBatchAxis];
  const int64_t keys = scores.sizes[kSizeAxis];
  RequireSupport(mask.rank >= 1 && mask.rank <= 3, "a mask of shape ", mask, " is not supported");
  if (mask.rank == 1) {
    RequireSupport(MayBeEqual(mask.sizes[0], batch) || mask.sizes[0] - batch == batch,
                   "a mask of shape ", mask, " for a batch of ", batch, " is not supported");
    return;
  }
  RequireShape("the mask", mask,
               mask.rank == 2 ? MakeShape({batch, keys})
                              : MakeShape({batch, scores.sizes[kTokenAxis], keys}));
}

struct MultiHeadAttention {
  explicit MultiHeadAttention(Node node)
      : head_count(HeadCount(node, "num_heads", true)), causal(node.Int("unidirectional", 0) == 1) {
    RequireKnownAttributes(node, {"num_heads", "scale", "unidirectional", "mask_filter_value"});
    RequireSupport(node.HasInput(1) && node.HasInput(2), "a packed query or key is not supported");
    RequireSupport(!node.HasInput(8) && !node.HasInput(9) && !node.HasOutput(3),
                   "past_sequence_length, cache_indirection and qk are not supported");
    RequireArity(node, 3, 7, 4);
    RequireWholeCache(node, kPastKey);
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, 0, kFloats);
    const gs_shape& key = InputLike(node, 1, query).shape;
    const gs_shape& value = InputLike(node, 2, query).shape;
    RequireShape("query", query.shape, UnknownShape(3));
    RequireShape("value", value, UnknownShape(key.rank));
    RequireSupport(key.rank == 3 || !node.HasOutput(1), "a key of rank 4 cannot come with a cache");
    const HeadShapes heads{SplitHeads("query", query.shape, head_count),
                           SplitHeads("key", key, head_count),
                           SplitHeads("value", value, head_count)};
    heads.RequireAgreement();
    RequireSupport(!causal || MayBeEqual(heads.q.sizes[kTokenAxis], heads.k.sizes[kTokenAxis]),
                   "unidirectional needs a key for each query");
    const gs_shape context = JoinHeads(heads.Context());
    if (node.HasInput(kBias)) {
      const int64_t width = query.shape.sizes[2];
      RequireShape("bias", InputLike(node, kBias, query).shape,
                   MakeShape({SumOfSizes(SumOfSizes(width, width), context.sizes[2])}));
    }
    const gs_shape scores = heads.Scores(InferCache(node, kPastKey, heads));
    CheckPaddingMask(node, kMask, scores);
    CheckScoreBias(node, kScoreBias, scores);
    node.SetOutput(0, query.type, context);
  }

  enum : size_t { kBias = 3, kMask, kScoreBias, kPastKey };
  int64_t head_count;
  bool causal;
};

// com.microsoft.Attention, which multiplies its input by one weight to get q, k and v.
struct ProjectingAttention {
  explicit ProjectingAttention(Node node)
      : head_count(HeadCount(node, "num_heads", true)), widths(node.Ints("qkv_hidden_sizes")) {
    RequireKnownAttributes(
        node, {"num_heads", "scale", "unidirectional", "mask_filter_value", "qkv_hidden_sizes",
               "do_rotary", "rotary_embedding_dim", "past_present_share_buffer"});
    for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
      RequireSupport(node.Int(name, 0) == 0, name, " must be 0");
    }
    RequireArity(node, 2, 5, 2);
    RequireSupport(node.HasOutput(1) || !node.HasInput(kPast), "a past needs the present output");
    const auto given = widths.values();
    Require(given.empty() ||
                (given.size() == 3 && given[0] == given[1] && given[0] > 0 && given[2] > 0),
            "qkv_hidden_sizes must be three sizes, of which the first two are equal");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    RequireShape("input", x.shape, UnknownShape(3));
    const gs_shape& weights = InputLike(node, 1, x).shape;
    RequireSupport(IsStatic(weights), "the shape of the weights must be known at load");
    const int64_t third = SizeFromEnd(weights, 1) / 3;
    const int64_t key_width = widths.length() > 0 ? widths.values()[0] : third;
    const int64_t value_width = widths.length() > 0 ? widths.values()[2] : third;
    const int64_t width = SumOfSizes(SumOfSizes(key_width, key_width), value_width);
    RequireShape("weights", weights, MakeShape({x.shape.sizes[2], width}));
    if (node.HasInput(kBias)) {
      RequireShape("bias", InputLike(node, kBias, x).shape, MakeShape({width}));
    }
    const gs_shape context = WithSize(x.shape, 2, value_width);
    const gs_shape k = SplitHeads("the key", WithSize(x.shape, 2, key_width), head_count);
    SplitHeads("the value", context, head_count);

    const gs_shape cache =
        MakeShape({2, k.sizes[kBatchAxis], head_count, GS_UNKNOWN_SIZE, k.sizes[kSizeAxis]});
    int64_t keys = k.sizes[kTokenAxis];
    if (node.HasInput(kPast)) {
      RequireShape("past", InputLike(node, kPast, x).shape, cache);
      keys = SumOfSizes(SizeFromEnd(node.input(kPast).shape, 2), keys);
    }
    Require(!node.HasOutput(1) || key_width == value_width,
            "a present needs keys and values of one size");
    CheckPaddingMask(node, kMask, WithSize(k, kSizeAxis, keys));
    CheckScoreBias(node, kScoreBias, WithSize(k, kSizeAxis, keys));
    node.SetOutput(0, x.type, context);
    node.SetOutput(1, x.type, WithSize(cache, 3, keys));
  }

  enum : size_t { kBias = 2, kMask, kPast, kScoreBias };
  int64_t head_count;
  IntList widths;
};

}  // namespace

void AddAttentionOperators(OperatorSet& set) {
  set.AddOperator<FusedAttention>("gearshift", "Attention");
  set.AddOperator<StandardAttention>("", "Attention", {.first_opset = 23});
  set.AddOperator<GroupQueryAttention>(
      "com.microsoft", "GroupQueryAttention",
      {.value_inputs = Inputs({GroupQueryAttention::kTotalLength})});
  set.AddOperator<MultiHeadAttention>("com.microsoft", "MultiHeadAttention");
  set.AddOperator<ProjectingAttention>("com.microsoft", "Attention");
}

}  // namespace gs::lowering
