// The past and present keys and values of an ONNX decoder's attention.
#pragma once

#include "gearshift/ops/attention/heads.hpp"

namespace gs::ops {

// The past value follows the past key among the inputs.
struct KvCache {
  enum Output : size_t { kPresentKey = 1, kPresentValue };

  // Lowering sets it for the option kv_cache_in_place. A kernel that cannot follow must decline.
  static constexpr const char* kLengthFirst = "gearshift.length_first";

  KvCache(Attributes given, size_t past_key_input)
      : past_key(past_key_input),
        past_value(past_key + 1),
        length_first(given.Flag(kLengthFirst)) {}

  void Check(Node node) const {
    Require(node.HasInput(past_key) == node.HasInput(past_value),
            "a past key and a past value come together");
    RequireSupport(node.HasOutput(kPresentKey) == node.HasOutput(kPresentValue) &&
                       (node.HasOutput(kPresentKey) || !node.HasInput(past_key)),
                   "a cache needs both present outputs");
  }

  int64_t CheckedPastLength(Node node, const HeadShapes& heads) const {
    if (!node.HasInput(past_key)) return 0;
    const gs_shape& keys = InputLike(node, past_key, node.input(0)).shape;
    const gs_shape& values = InputLike(node, past_value, node.input(0)).shape;
    RequireShape("the past key", keys, WithSize(heads.k, kTokenAxis, GS_UNKNOWN_SIZE));
    RequireShape("the past value", values, WithSize(heads.v, kTokenAxis, keys.sizes[kTokenAxis]));
    return BetterKnown(values.sizes[kTokenAxis], keys.sizes[kTokenAxis]);
  }

  static void SetPresents(Node node, const HeadShapes& heads, int64_t length) {
    node.SetOutput(kPresentKey, node.input(0).type, WithSize(heads.k, kTokenAxis, length));
    node.SetOutput(kPresentValue, node.input(0).type, WithSize(heads.v, kTokenAxis, length));
  }

  // For presents that are the past and the new keys. Returns their number.
  int64_t InferPresents(Node node, const HeadShapes& heads) const {
    const int64_t keys = SumOfSizes(CheckedPastLength(node, heads), heads.k.sizes[kTokenAxis]);
    SetPresents(node, heads, keys);
    return keys;
  }

  size_t past_key;
  size_t past_value;
  bool length_first;  // The elements are stored as [length, batch, heads, size].
};

}  // namespace gs::ops
