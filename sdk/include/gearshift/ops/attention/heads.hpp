// What the attention operators share: tensors by heads, and their numbers.
#pragma once

#include <cmath>

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"

namespace gs::ops {

// The axes of [batch, heads, tokens, size].
enum HeadAxis : size_t { kBatchAxis, kHeadAxis, kTokenAxis, kSizeAxis, kHeadRank };

// A number of heads, or 0 if it may be absent and is.
inline int64_t HeadCount(Attributes given, const char* name, bool required) {
  constexpr int64_t kMaxHeads = int64_t{1} << 20;
  const int64_t count = required ? given.Int(name) : given.Int(name, 0);
  Require(!given.Has(name) || (count >= (required ? 1 : 0) && count <= kMaxHeads), name, " is ",
          count, ", not 1 to ", kMaxHeads);
  return count;
}

// A required order of four axes.
inline Permutation HeadOrder(Attributes given, const char* name) {
  const size_t count = given.Ints(name, true).size();
  Require(count == kHeadRank || !given.Has(name), name, " must order 4 axes");
  return {given, name};
}

// Scores become softcap * tanh(score / softcap), unless it is 0.
inline float Softcap(Attributes given) {
  const float softcap = given.Float("softcap", 0);
  Require(softcap >= 0 && std::isfinite(softcap), "softcap must be finite and not negative");
  return softcap;
}

// [batch, tokens, heads * size] as [batch, heads, tokens, size]. One of rank 4 is that already.
inline gs_shape SplitHeads(const char* name, const gs_shape& shape, int64_t heads) {
  if (shape.rank == kHeadRank) {
    Require(heads == 0 || MayBeEqual(shape.sizes[kHeadAxis], heads), name, " has shape ", shape,
            ", but there are ", heads, " heads");
    return shape;
  }
  Require(shape.rank == 3, name, " has shape ", shape, ", but must have 3 or 4 axes");
  Require(heads > 0, name, " has 3 axes, so an attribute must give its number of heads");
  const int64_t width = shape.sizes[2];
  Require(width < 0 || width % heads == 0, name, " has shape ", shape,
          ", which does not divide into ", heads, " heads");
  return MakeShape(
      {shape.sizes[0], heads, shape.sizes[1], width < 0 ? GS_UNKNOWN_SIZE : width / heads});
}

inline gs_shape JoinHeads(const gs_shape& shape) {
  const SizeProduct width(MakeShape({shape.sizes[kHeadAxis], shape.sizes[kSizeAxis]}));
  return MakeShape({shape.sizes[kBatchAxis], shape.sizes[kTokenAxis], width.size()});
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

}  // namespace gs::ops
