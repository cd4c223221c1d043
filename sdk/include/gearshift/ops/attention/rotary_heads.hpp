// gearshift.RotaryHeads: all that a decoder does between its first product and attention.
//
// It cuts each row into the query, the key and, if there is a third output, the value, whose heads
// all have one size. Then it norms the query and the key, clips all three, and turns the first two.
// Pair i of a head turns by float32(position) * frequencies[i], which is rounded to float32. Only
// the first 2 * pairs elements of a head turn; the rest stay as they are.
#pragma once

#include <limits>

#include "gearshift/ops/attention/heads.hpp"

namespace gs::ops {

struct RotaryHeads {
  enum Input : size_t {
    kX,            // float32 [tokens, size * all heads]
    kPositions,    // int32 [tokens]
    kFrequencies,  // [pairs]
    // Optional, both or neither: the weights of an RMS norm. With one head's size, each head is
    // normed by itself. With the size of all the heads, they are normed together.
    kQueryNorm,
    kKeyNorm
  };
  enum Output : size_t { kQuery, kKey, kValue };

  explicit RotaryHeads(Attributes given)
      : heads(HeadCount(given, "heads", true)),
        kv_heads(HeadCount(given, "kv_heads", true)),
        is_interleaved(given.Flag("interleaved")),
        magnitude(given.Float("magnitude", 1)),
        epsilon(given.Float("epsilon", 1e-5F)),
        clip(given.Float("clip", std::numeric_limits<float>::infinity())) {}

  void Check(Node node) const {
    RequireArity(node, 3, 2, 3);
    Require(node.HasOutput(kKey), "the key is missing among the outputs");
    Require(node.HasInput(kQueryNorm) == node.HasInput(kKeyNorm), "it has only one of its norms");
    Require(clip >= 0, "clip is ", clip, ", but must be at least 0");
  }

  int64_t AllHeads(Node node) const { return heads + kv_heads * (node.HasOutput(kValue) ? 2 : 1); }
  int64_t HeadSize(Node node) const { return node.input(kX).shape.sizes[1] / AllHeads(node); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kOnlyFloat32);
    Require(x.shape.rank == 2 && x.shape.sizes[1] > 0 && x.shape.sizes[1] % AllHeads(node) == 0,
            "x has shape ", x.shape, ", whose rows do not divide into ", AllHeads(node), " heads");
    const int64_t tokens = x.shape.sizes[0];
    const int64_t size = HeadSize(node);
    RequireShape("positions", TypedInput(node, kPositions, kOnlyInt32).shape, MakeShape({tokens}));
    const gs_shape& pairs = InputLike(node, kFrequencies, x).shape;
    Require(pairs.rank == 1 && pairs.sizes[0] >= 0 && pairs.sizes[0] <= size / 2,
            "frequencies has shape ", pairs, ", but a head has only ", size / 2, " pairs");
    for (const auto& [input, count] : {std::pair(kQueryNorm, heads), {kKeyNorm, kv_heads}}) {
      if (!node.HasInput(input)) continue;
      const gs_shape& norm = InputLike(node, input, x).shape;
      Require(norm == MakeShape({size}) || norm == MakeShape({count * size}), "a norm has shape ",
              norm, ", which is neither one head of ", size, " nor all ", count);
    }
    node.SetOutput(kQuery, x.type, MakeShape({tokens, heads * size}));
    node.SetOutput(kKey, x.type, MakeShape({tokens, kv_heads * size}));
    node.SetOutput(kValue, x.type, MakeShape({tokens, kv_heads * size}));
  }

  int64_t heads;
  int64_t kv_heads;
  bool is_interleaved;  // Pair i is the elements 2i and 2i + 1, and not i and i + pairs.
  float magnitude;      // Of cos and sin.
  float epsilon;
  float clip;  // The largest absolute value.
};

}  // namespace gs::ops
