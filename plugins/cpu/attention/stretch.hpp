// What every decoder's attention is made of, whether its cache is a tensor or a set of pages.
//
// A sequence's keys are cut into stretches at fixed places. Each gives a query a partial result,
// and these are folded in the order of the keys. Every sum in that has one order, so an output
// depends neither on the queries beside it nor on which thread took which stretch.
#pragma once

#include "attention/storage.hpp"

namespace gs::cpu {

// Their keys and values stay in the first level of the cache while the rows pass them.
inline constexpr size_t kStretchKeys = 128;
inline constexpr size_t kStretchTiles = kStretchKeys / kTileKeys;
inline constexpr size_t kMaxStretchRows = 12;

struct KeyTile {
  const std::byte* keys;
  const std::byte* values;
  const std::byte* later_keys;  // Optional: a tile of columns to fetch for the next stretch.
};

struct Stretch {
  Storage storage;
  // Otherwise they are rows, and the first tile holds them all.
  bool keys_are_columns;
  bool is_cached;  // Other rows have just read it, so nothing needs fetching.
  size_t key_size;
  size_t value_size;
  size_t key_stride;  // In bytes, from one key or value of a tile to the next.
  size_t value_stride;
  Interval keys;         // Starts at a multiple of kStretchKeys.
  const KeyTile* tiles;  // Only those that a row sees are read.
};

// A row's result over some keys: the weighted values, the largest score, to which the weights are
// relative, and the sum of the weights.
constexpr size_t PartialSize(size_t value_size) { return value_size + 2; }

constexpr Interval Clamped(Interval interval, Interval bounds) {
  return {std::clamp(interval.begin, bounds.begin, bounds.end),
          std::clamp(interval.end, bounds.begin, bounds.end)};
}

constexpr Interval KeysOfStretch(size_t index) {
  return {index * kStretchKeys, (index + 1) * kStretchKeys};
}

}  // namespace gs::cpu
