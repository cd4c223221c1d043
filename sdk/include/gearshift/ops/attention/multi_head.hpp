// com.microsoft's MultiHeadAttention, and its Attention, which makes q, k and v itself.
#pragma once

#include "gearshift/ops/attention/cache.hpp"
#include "gearshift/ops/attention/masks.hpp"

namespace gs::ops {

struct MultiHeadAttributes {
  explicit MultiHeadAttributes(Attributes given)
      : head_count(HeadCount(given, "num_heads", true)),
        scale(given.Float("scale", 0)),
        mask_value(given.Float("mask_filter_value", -10000)),
        causal(given.Int("unidirectional", 0) == 1) {}

  int64_t head_count;
  float scale;       // 0: 1 / sqrt(size).
  float mask_value;  // What the mask adds to the score of a key that it hides.
  bool causal;
};

struct MultiHeadAttention : MultiHeadAttributes {
  enum Input : size_t { kQ, kK, kV, kBias, kMask, kScoreBias, kPastKey, kPastValue };

  explicit MultiHeadAttention(Attributes given)
      : MultiHeadAttributes(given), cache(given, kPastKey) {}

  void Check(Node node) const {
    RequireSupport(node.HasInput(kK) && node.HasInput(kV),
                   "a packed query or key is not supported");
    RequireSupport(
        !node.HasInput(kPastValue + 1) && !node.HasInput(kPastValue + 2) && !node.HasOutput(3),
        "past_sequence_length, cache_indirection and qk are not supported");
    RequireArity(node, 3, 7, 4);
    cache.Check(node);
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, kQ, kFloats);
    const gs_shape& key = InputLike(node, kK, query).shape;
    const gs_shape& value = InputLike(node, kV, query).shape;
    RequireShape("query", query.shape, UnknownShape(3));
    RequireShape("value", value, UnknownShape(key.rank));
    RequireSupport(key.rank == 3 || !node.HasOutput(KvCache::kPresentKey),
                   "a key of rank 4 cannot come with a cache");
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
    const gs_shape scores = heads.Scores(cache.InferPresents(node, heads));
    CheckPaddingMask(node, kMask, scores);
    CheckScoreBias(node, kScoreBias, scores);
    node.SetOutput(0, query.type, context);
  }

  KvCache cache;
};

// The past and the present each hold all keys, and then all values.
struct ProjectingAttention : MultiHeadAttributes {
  enum Input : size_t { kX, kWeight, kBias, kMask, kPast, kScoreBias };
  enum Output : size_t { kPresent = 1 };

  explicit ProjectingAttention(Attributes given)
      : MultiHeadAttributes(given), widths(given.Ints("qkv_hidden_sizes")) {
    for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
      RequireSupport(!given.Flag(name), name, " must be 0");
    }
    given.Ignore({"rotary_embedding_dim"});
  }

  void Check(Node node) const {
    RequireArity(node, 2, 5, 2);
    RequireSupport(node.HasOutput(kPresent) || !node.HasInput(kPast),
                   "a past needs the present output");
    const auto sizes = widths.values();
    Require(sizes.empty() ||
                (sizes.size() == 3 && sizes[0] == sizes[1] && sizes[0] > 0 && sizes[2] > 0),
            "qkv_hidden_sizes must be three sizes, of which the first two are equal");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    RequireShape("input", x.shape, UnknownShape(3));
    const gs_shape& weights = InputLike(node, kWeight, x).shape;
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
    Require(!node.HasOutput(kPresent) || key_width == value_width,
            "a present needs keys and values of one size");
    CheckPaddingMask(node, kMask, WithSize(k, kSizeAxis, keys));
    CheckScoreBias(node, kScoreBias, WithSize(k, kSizeAxis, keys));
    node.SetOutput(0, x.type, context);
    node.SetOutput(kPresent, x.type, WithSize(cache, 3, keys));
  }

  IntList widths;  // Of q, k and v. Without them, each has a third of the weight's.
};

}  // namespace gs::ops
