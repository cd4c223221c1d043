// Axis and broadcasting rules. They accept sizes that are not known yet.
#pragma once

#include "gearshift/cpp/tensor.hpp"

namespace gs {

// Negative axes count from the end.
inline size_t ResolveAxis(int64_t axis, size_t rank) {
  const auto signed_rank = static_cast<int64_t>(rank);
  Require(axis >= -signed_rank && axis < signed_rank, "axis ", axis, " is outside rank ", rank);
  return static_cast<size_t>(axis < 0 ? axis + signed_rank : axis);
}

// Position 1 is the last axis. Axes that the shape lacks have size 1.
inline int64_t SizeFromEnd(const gs_shape& shape, size_t position) {
  return position <= shape.rank ? shape.sizes[shape.rank - position] : 1;
}

// False only if both are known, and differ.
inline bool MayBeEqual(int64_t a, int64_t b) { return a == b || a < 0 || b < 0; }

inline gs_shape Broadcast(const gs_shape& a, const gs_shape& b) {
  gs_shape result{};
  result.rank = std::max(a.rank, b.rank);
  for (size_t position = 1; position <= result.rank; ++position) {
    const int64_t x = SizeFromEnd(a, position);
    const int64_t y = SizeFromEnd(b, position);
    int64_t& size = result.sizes[result.rank - position];
    if (x == y || y == 1) {
      size = x;
    } else if (x == 1) {
      size = y;
    } else {
      Require(x < 0 || y < 0, "shapes ", a, " and ", b, " do not broadcast");
      size = std::max({x, y, int64_t{GS_UNKNOWN_SIZE}});
    }
  }
  return result;
}

}  // namespace gs
