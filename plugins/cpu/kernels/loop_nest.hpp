// Broadcasts, slices, transposes and reductions are all one walk: over a dense tensor, while other
// operands follow with strides. A LoopNest plans that walk once and cuts it into tiles.
#pragma once

#include <array>
#include <span>

#include "device.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "kernels/tile.hpp"

namespace gs::cpu::general {

// The elements of light work that are worth another thread's while.
inline constexpr size_t kGrain = 16384;

using Strides = std::array<ptrdiff_t, kMaxOperands>;

struct Addresses {
  void* dense;
  std::array<void*, kMaxOperands> operands;
};

class LoopNest {
 public:
  struct Axis {
    size_t size;
    Strides strides;
  };

  // Each operand is stretched to the dense shape.
  static LoopNest Broadcasting(const gs_shape& dense, std::span<const gs_shape* const> operands);

  // Axes come innermost first. Those of size 1 vanish, and one that continues the last merges.
  void AddOuterAxis(int64_t size, const Strides& strides);

  size_t count() const { return count_; }
  std::span<const Axis> axes() const { return std::span(axes_).first(rank_); }
  const Axis& outermost() const { return axes_[std::max<size_t>(rank_, 1) - 1]; }

  // Runs the loop over everything, on the pool if there is enough of it.
  void Run(Device& device, TileLoop* loop, const Addresses& addresses) const {
    if (rank_ <= 2 && count_ < 2 * kGrain) [[likely]] {
      loop(FirstTile(addresses));
    } else {
      RunInParts(device, loop, addresses);
    }
  }

  // Calls body(tile) for tiles that cover the dense elements from begin up to end, in order.
  template <typename Body>
  void ForEachTile(const Addresses& addresses, size_t begin, size_t end, const Body& body) const {
    while (begin < end) {
      const Tile tile = TileAt(addresses, begin, end - begin);
      body(tile);
      begin += tile.rows * tile.columns;
    }
  }

 private:
  // The two innermost axes, whole.
  Tile FirstTile(const Addresses& addresses) const {
    const auto operand = [&](size_t i) {
      return Tile::Operand{addresses.operands[i], 0, axes_[1].strides[i], axes_[0].strides[i]};
    };
    return {addresses.dense, 0, axes_[1].size, axes_[0].size, {operand(0), operand(1), operand(2)}};
  }

  // The largest tile that starts at this element, and has at most `limit` of them.
  Tile TileAt(const Addresses& addresses, size_t first, size_t limit) const;

  void RunInParts(Device& device, TileLoop* loop, const Addresses& addresses) const;

  size_t rank_ = 0;
  size_t count_ = 1;
  std::array<Axis, GS_MAX_RANK> axes_{{{.size = 1}, {.size = 1}}};
};

// The distance, in elements, between neighbours along an axis of a dense tensor.
inline ptrdiff_t StrideOf(const gs_shape& shape, size_t axis) {
  return static_cast<ptrdiff_t>(ElementCount(shape, axis + 1));
}

}  // namespace gs::cpu::general
