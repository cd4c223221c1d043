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

  // The query's type, but a query of float32 may also keep its cache in float16.
  gs_type CheckedType(Node node) const {
    const gs_tensor& query = node.input(0);
    if (!node.HasInput(past_key)) return query.type;
    const gs_tensor& keys = node.input(past_key);
    if (query.type != GS_FLOAT32 || keys.type != GS_FLOAT16) InputLike(node, past_key, query);
    return InputLike(node, past_value, keys).type;
  }

  int64_t CheckedPastLength(Node node, const HeadShapes& heads) const {
    if (!node.HasInput(past_key)) return 0;
    const gs_shape& keys = node.input(past_key).shape;
    const gs_shape& values = node.input(past_value).shape;
    RequireShape("the past key", keys, WithSize(heads.k, kTokenAxis, GS_UNKNOWN_SIZE));
    RequireShape("the past value", values, WithSize(heads.v, kTokenAxis, keys.sizes[kTokenAxis]));
    return BetterKnown(values.sizes[kTokenAxis], keys.sizes[kTokenAxis]);
  }

  void SetPresents(Node node, const HeadShapes& heads, int64_t length) const {
    const gs_type type = CheckedType(node);
    node.SetOutput(kPresentKey, type, WithSize(heads.k, kTokenAxis, length));
    node.SetOutput(kPresentValue, type, WithSize(heads.v, kTokenAxis, length));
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
