// The checks of scales and zero points.
#pragma once

#include "gearshift/ops/quantisation/form.hpp"

namespace gs::ops {

inline constexpr TypeSet kCodeTypes{kByteTypes.bits | TypeBits({GS_INT16, GS_UINT16}) |
                                        kSmallIntegers.bits |
                                        (kSmallFloats.bits & ~TypeBits({GS_FLOAT8E8M0})),
                                    "an integer of 2 to 16 bits, or a signed float of 4 or 8"};
inline constexpr TypeSet kScaleTypes{TypeBits({GS_FLOAT32, GS_FLOAT16, GS_BFLOAT16}),
                                     "float32, float16 or bfloat16"};

inline int64_t CountBlocks(int64_t size, int64_t block) {
  return size < 0 ? GS_UNKNOWN_SIZE : size / block + (size % block != 0 ? 1 : 0);
}

inline bool MayBeOneElement(const gs_shape& shape) { return SizeProduct(shape).known == 1; }

inline void RequireScalesFit(const gs_shape& x, const gs_shape& scales, int64_t axis,
                             int64_t block) {
  Require(block >= 0, "block_size is ", block, ", but must be at least 0");
  if (scales.rank <= 1 && MayBeOneElement(scales) && (block == 0 || IsStatic(scales))) return;
  gs_shape wanted = x;
  int64_t& size = wanted.sizes[ResolveAxis(axis, x.rank)];
  if (block > 0) size = CountBlocks(size, block);
  RequireShape("the scale", scales, block > 0 ? wanted : MakeShape({size}));
}

inline void RequireZerosFit(Node node, size_t input, gs_type type, const gs_shape& scales) {
  if (!node.HasInput(input)) return;
  const gs_shape& zeros = InputLike(node, input, {.type = type}).shape;
  if (zeros.rank + scales.rank == 1 && MayBeOneElement(zeros) && MayBeOneElement(scales)) return;
  RequireShape("the zero point", zeros, scales);
}

}  // namespace gs::ops
