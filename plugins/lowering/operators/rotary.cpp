// Shapes of rotary position embedding: standard, of com.microsoft, and fused.
#include "operators/builtin.hpp"
#include "operators/heads.hpp"

namespace gs::lowering {
namespace {

template <bool kStandard>
struct RotaryEmbedding {
  explicit RotaryEmbedding(Node node)
      : head_count(HeadCount(node, "num_heads", false)),
        turned(node.Int("rotary_embedding_dim", 0)) {
    RequireArity(node, kStandard ? 3 : 4, kStandard ? 1 : 0);
    RequireKnownAttributes(
        node, {"interleaved", "num_heads", "rotary_embedding_dim", "scale", "is_packed_batching"});
    RequireSupport(node.Float("scale", 1) == 1, "scale must be 1");
    RequireSupport(node.Int("is_packed_batching", 0) == 0, "is_packed_batching must be 0");
    Require(turned >= 0 && turned % 2 == 0, "rotary_embedding_dim is ", turned,
            ", but must be even and not negative");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_shape& cos = InputLike(node, kCos, x).shape;
    RequireShape("cos_cache", cos, UnknownShape(node.HasInput(kIds) ? 2 : 3));
    RequireShape("sin_cache", InputLike(node, kCos + 1, x).shape, cos);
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
    if (node.HasInput(kIds)) {
      CheckIds(TypedInput(node, kIds, kOnlyInt64).shape, tokens);
    } else {
      RequireBroadcastsTo("cos_cache, without its last axis,", SubShape(cos, 0, 2), tokens);
    }
    node.SetOutput(0, x.type, x.shape);
  }

  // com.microsoft's operator can tell the number of heads from the tables' width.
  gs_shape Split(const gs_shape& x, int64_t pairs) const {
    if (kStandard || x.rank != 3 || head_count > 0 || turned > 0) {
      return SplitHeads("the input", x, x.rank == 3 ? head_count : 0);
    }
    const int64_t width = x.sizes[2];
    Require(pairs < 0 || width < 0 || (pairs > 0 && width % 2 == 0 && width / 2 % pairs == 0),
            "the input has shape ", x, ", which does not divide into heads of ", pairs, " pairs");
    return MakeShape({x.sizes[0], GS_UNKNOWN_SIZE, x.sizes[1], GS_UNKNOWN_SIZE});
  }

  // com.microsoft's may be the first token's alone.
  static void CheckIds(const gs_shape& ids, const gs_shape& tokens) {
    if (!kStandard && ids.rank < 2 && MayBeEqual(SizeFromEnd(ids, 1), 1)) return;
    RequireShape("position_ids", ids, MakeShape({GS_UNKNOWN_SIZE, tokens.sizes[1]}));
    RequireBroadcastsTo("position_ids", ids, tokens);
  }

  static constexpr size_t kCos = kStandard ? 1 : 2;
  static constexpr size_t kIds = kStandard ? 3 : 1;
  int64_t head_count;
  int64_t turned;
};

struct FusedRotary {
  explicit FusedRotary(Node node) : order(node, "perm") {
    RequireArity(node, 3);
    const auto axes = node.Ints("perm");
    Require(axes.size() == kHeadRank && axes.back() == kSizeAxis,
            "perm must order 4 axes, and leave the last in place");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    gs_shape shape = order.Apply(x.shape);
    const int64_t size = shape.sizes[kSizeAxis];
    Require(size < 0 || size % 2 == 0, "x has shape ", x.shape, ", whose last size is odd");
    for (const size_t input : {size_t{1}, size_t{2}}) {
      const gs_shape& table = InputLike(node, input, x).shape;
      Require(table.rank <= kHeadRank && MayBeEqual(SizeFromEnd(table, 1), size), "input ", input,
              " has shape ", table, ", which does not fit heads of size ", size);
      shape = Broadcast(shape, table);
    }
    node.SetOutput(0, x.type, shape);
  }

  Permutation order;
};

}  // namespace

void AddRotaryOperators(OperatorSet& set) {
  set.AddOperator<RotaryEmbedding<true>>("", "RotaryEmbedding", {.first_opset = 23});
  set.AddOperator<RotaryEmbedding<false>>("com.microsoft", "RotaryEmbedding");
  set.AddOperator<FusedRotary>("gearshift", "Rotary");
}

}  // namespace gs::lowering
