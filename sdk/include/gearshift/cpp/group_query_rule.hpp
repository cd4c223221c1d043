// The inputs of com.microsoft.GroupQueryAttention, for its shape function and its kernels.
#pragma once

#include <cstddef>

namespace gs::group_query {

enum Input : size_t {
  kQ,
  kK,
  kV,
  kPastKey,
  kPastValue,
  kLastKeys,  // seqlens_k
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSinks
};

}  // namespace gs::group_query
