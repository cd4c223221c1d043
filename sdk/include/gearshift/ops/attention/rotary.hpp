// Rotary position embedding: standard, of com.microsoft, and fused.
#pragma once

#include "gearshift/ops/attention/heads.hpp"

namespace gs::ops {

// The two domains differ in the order of their inputs.
struct RotaryEmbedding {
  explicit RotaryEmbedding(Attributes given)
      : is_standard(!given.is_microsoft()),
        interleaved(given.Flag("interleaved")),
        cos_input(is_standard ? 1 : 2),
        sin_input(cos_input + 1),
        ids_input(is_standard ? 3 : 1),
        head_count(HeadCount(given, "num_heads", false)),
        turned(given.Int("rotary_embedding_dim", 0)) {
    if (is_standard) return;
    RequireSupport(given.Float("scale", 1) == 1, "scale must be 1");
    RequireSupport(!given.Flag("is_packed_batching"), "is_packed_batching must be 0");
  }

  void Check(Node node) const {
    RequireArity(node, is_standard ? 3 : 4, is_standard ? 1 : 0);
    Require(turned >= 0 && turned % 2 == 0, "rotary_embedding_dim is ", turned,
            ", but must be even and not negative");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_shape& cos = InputLike(node, cos_input, x).shape;
    RequireShape("cos_cache", cos, UnknownShape(node.HasInput(ids_input) ? 2 : 3));
    RequireShape("sin_cache", InputLike(node, sin_input, x).shape, cos);
    const int64_t pairs = SizeFromEnd(cos, 1);
    const gs_shape heads = Split(x.shape, pairs);
    const int64_t size = heads.sizes[kSizeAxis];
    const int64_t wanted = turned > 0 ? turned : size;
    Require(size < 0 || turned <= size, "rotary_embedding_dim is ", turned,
            ", but a head has size ", size);
    Require(wanted < 0 || (wanted % 2 == 0 && MayBeEqual(pairs, wanted / 2)),
            "cos_cache has shape ", cos, ", but must be half as wide as the ", wanted,
            " elements that turn");

    const gs_shape tokens = MakeShape({heads.sizes[kBatchAxis], heads.sizes[kTokenAxis]});
    if (node.HasInput(ids_input)) {
      CheckIds(TypedInput(node, ids_input, kOnlyInt64).shape, tokens);
    } else {
      RequireBroadcastsTo("cos_cache, without its last axis,", SubShape(cos, 0, 2), tokens);
    }
    node.SetOutput(0, x.type, x.shape);
  }

  bool is_standard;
  bool interleaved;
  size_t cos_input;
  size_t sin_input;
  size_t ids_input;
  int64_t head_count;
  int64_t turned;  // How many of a head's elements turn. 0: all.

 private:
  // com.microsoft's operator can tell the number of heads from the tables' width.
  gs_shape Split(const gs_shape& x, int64_t pairs) const {
    if (is_standard || x.rank != 3 || head_count > 0 || turned > 0) {
      return SplitHeads("the input", x, x.rank == 3 ? head_count : 0);
    }
    const int64_t width = x.sizes[2];
    Require(pairs < 0 || width < 0 || (pairs > 0 && width % 2 == 0 && width / 2 % pairs == 0),
            "the input has shape ", x, ", which does not divide into heads of ", pairs, " pairs");
    return MakeShape({x.sizes[0], GS_UNKNOWN_SIZE, x.sizes[1], GS_UNKNOWN_SIZE});
  }

  // com.microsoft's may be the first token's alone.
  void CheckIds(const gs_shape& ids, const gs_shape& tokens) const {
    if (!is_standard && ids.rank < 2 && MayBeEqual(SizeFromEnd(ids, 1), 1)) return;
    RequireShape("position_ids", ids, MakeShape({GS_UNKNOWN_SIZE, tokens.sizes[1]}));
    RequireBroadcastsTo("position_ids", ids, tokens);
  }
};

struct FusedRotary {
  enum Input : size_t { kX, kCos, kSin };

  explicit FusedRotary(Attributes given) : order(HeadOrder(given, "perm")) {}

  void Check(Node node) const {
    RequireArity(node, 3);
    Require(order.axes().back() == kSizeAxis, "perm must leave the last axis in place");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    gs_shape shape = order.Apply(x.shape);
    const int64_t size = shape.sizes[kSizeAxis];
    Require(size < 0 || size % 2 == 0, "x has shape ", x.shape, ", whose last size is odd");
    for (const size_t input : {kCos, kSin}) {
      const gs_shape& table = InputLike(node, input, x).shape;
      Require(table.rank <= kHeadRank && MayBeEqual(SizeFromEnd(table, 1), size), "input ", input,
              " has shape ", table, ", which does not fit heads of size ", size);
      shape = Broadcast(shape, table);
    }
    node.SetOutput(0, x.type, shape);
  }

  Permutation order;
};

}  // namespace gs::ops
