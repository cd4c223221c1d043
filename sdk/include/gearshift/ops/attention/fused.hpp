// gearshift.Attention, whose tensors may be in any order and may broadcast.
#pragma once

#include <limits>

#include "gearshift/ops/attention/cache.hpp"
#include "gearshift/ops/attention/masks.hpp"

namespace gs::ops {

struct FusedAttention {
  enum Input : size_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kVisible };

  explicit FusedAttention(Attributes given)
      : q_order(HeadOrder(given, "q_perm")),
        k_order(HeadOrder(given, "k_perm")),
        v_order(HeadOrder(given, "v_perm")),
        output_order(HeadOrder(given, "output_perm")),
        cache(given, kPastKey),
        kv_heads(HeadCount(given, "kv_heads", false)),
        repeats(HeadCount(given, "repeats", false)),
        scale(given.Float("scale", 1)),
        mask_value(given.Float("mask_value", -std::numeric_limits<float>::infinity())),
        nan_to_zero(given.Flag("nan_to_zero")),
        masked_to_zero(given.Flag("masked_to_zero")) {}

  void Check(Node node) const {
    RequireArity(node, 3, 4, 3);
    cache.Check(node);
    Require((kv_heads > 0) == (repeats > 0), "kv_heads and repeats come together");
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, kQ, kFloats);
    const gs_shape q = q_order.Apply(query.shape);
    // Each key is a column.
    gs_shape k = Turned(WithPast(node, 0, Turned(k_order.Apply(InputLike(node, kK, query).shape))));
    gs_shape v = WithPast(node, 1, v_order.Apply(InputLike(node, kV, query).shape));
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

  Permutation q_order;
  Permutation k_order;  // It makes each key a column.
  Permutation v_order;
  Permutation output_order;
  KvCache cache;
  int64_t kv_heads;  // Both are 0 unless the keys and values stand for their repeats.
  int64_t repeats;
  float scale;
  float mask_value;     // What false adds, in a mask of bool.
  bool nan_to_zero;     // Every weight that is NaN becomes zero.
  bool masked_to_zero;  // Only a row whose keys are all hidden gives zeros.

 private:
  static gs_shape Turned(gs_shape shape) {
    std::swap(shape.sizes[kTokenAxis], shape.sizes[kSizeAxis]);
    return shape;
  }

  static int64_t BroadcastSize(int64_t a, int64_t b) {
    return Broadcast(MakeShape({a}), MakeShape({b})).sizes[0];
  }

  // The keys or the values after their past, each as its own Concat gives it.
  gs_shape WithPast(Node node, size_t side, gs_shape shape) const {
    if (node.HasInput(kPastKey + side)) {
      const gs_shape& past = node.input(kPastKey + side).shape;
      RequireShape(side == 0 ? "the past key" : "the past value", past,
                   WithSize(shape, kTokenAxis, GS_UNKNOWN_SIZE));
      shape.sizes[kTokenAxis] = SumOfSizes(past.sizes[kTokenAxis], shape.sizes[kTokenAxis]);
    }
    node.SetOutput(KvCache::kPresentKey + side, cache.CheckedType(node), shape);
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
};

}  // namespace gs::ops
