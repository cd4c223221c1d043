// A symbol stands for a size that only a run can tell. Equal symbols are provably equal sizes.
#pragma once

#include <cstdint>

namespace gs {

// Symbols appear in shapes, and in the int64 tensors of shape arithmetic. They lie far from the
// negative numbers that mean something there, such as -1 and the lowest int64.
inline constexpr int64_t kFirstSymbol = -(int64_t{1} << 62);
inline constexpr int64_t kSymbolCount = int64_t{1} << 40;

constexpr bool IsSymbol(int64_t size) {
  return size >= kFirstSymbol && size < kFirstSymbol + kSymbolCount;
}

}  // namespace gs
