// The checks of scales and zero points.
#pragma once

#include "gearshift/ops/quantisation/form.hpp"

namespace gs::ops {

inline constexpr TypeSet kCodeTypes{kByteTypes.bits | TypeBits({GS_INT16, GS_UINT16}),
                                    "an integer of 8 or 16 bits"};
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

// Zero points of nibbles come as bytes.
inline void RequireZerosFit(Node node, size_t input, gs_type codes, const gs_shape& scales) {
  if (!node.HasInput(input)) return;
  if (IsNibble(codes)) codes = codes == kInt4 ? GS_INT8 : GS_UINT8;
  const gs_shape& zeros = InputLike(node, input, {.type = codes}).shape;
  if (zeros.rank + scales.rank == 1 && MayBeOneElement(zeros) && MayBeOneElement(scales)) return;
  RequireShape("the zero point", zeros, scales);
}

}  // namespace gs::ops
