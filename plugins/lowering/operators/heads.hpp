// The checks that the shape functions of attention and of the layers around it share.
#pragma once

#include "operators/checks.hpp"

namespace gs::lowering {

inline constexpr TypeSet kOnlyInt32{TypeBits({GS_INT32}), "int32"};
inline constexpr TypeSet kOnlyInt64{TypeBits({GS_INT64}), "int64"};

// The axes of [batch, heads, tokens, size].
enum HeadAxis : size_t { kBatchAxis, kHeadAxis, kTokenAxis, kSizeAxis, kHeadRank };

// A number of heads, or 0 if it may be absent and is.
int64_t HeadCount(Node node, const char* attribute, bool required);

// A negative expected size stands for any.
void RequireShape(const char* name, const gs_shape& shape, const gs_shape& expected);

// [batch, tokens, heads * size] as [batch, heads, tokens, size]. One of rank 4 is that already.
gs_shape SplitHeads(const char* name, const gs_shape& shape, int64_t heads);
gs_shape JoinHeads(const gs_shape& shape);

// Unknown if either is.
int64_t SumOfSizes(int64_t a, int64_t b);

}  // namespace gs::lowering
