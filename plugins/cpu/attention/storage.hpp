// The forms in which keys and values are kept between steps.
#pragma once

#include <cstddef>
#include <cstdint>

#include "interval.hpp"

namespace gs::cpu {

// A block is a float32 scale, followed by the 8-bit multiples of it that stand for 32 elements.
enum class Storage : uint8_t { kFloat32, kFloat16, kBlocks };

inline constexpr size_t kStoredBlockElements = 32;
inline constexpr size_t kStoredBlockBytes = sizeof(float) + kStoredBlockElements;

// Of one key, or of one value.
constexpr size_t StoredBytes(Storage storage, size_t size) {
  if (storage == Storage::kBlocks) return DivideUp(size, kStoredBlockElements) * kStoredBlockBytes;
  return size * (storage == Storage::kFloat16 ? sizeof(uint16_t) : sizeof(float));
}

// Keys are taken in tiles of this many, on every instruction set. A page holds a tile's keys as
// columns: each element, or scale, of all of them together. A vector then spans several keys, so
// one query and a hundred add up a score in the same order, and neither needs them repacked.
inline constexpr size_t kTileKeys = 16;

}  // namespace gs::cpu
