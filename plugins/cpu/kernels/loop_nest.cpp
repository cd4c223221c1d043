// Merges axes, and finds the tile at any element of a walk.
#include "kernels/loop_nest.hpp"

#include "gearshift/cpp/broadcast.hpp"

namespace gs::cpu::general {

LoopNest LoopNest::Broadcasting(const gs_shape& dense, std::span<const gs_shape* const> operands) {
  LoopNest nest;
  Strides steps = {1, 1, 1};
  for (size_t position = 1; position <= dense.rank; ++position) {
    const int64_t size = SizeFromEnd(dense, position);
    if (size == 1) continue;
    Strides strides{};
    for (size_t i = 0; i < operands.size(); ++i) {
      if (SizeFromEnd(*operands[i], position) == 1) continue;
      strides[i] = steps[i];
      steps[i] *= size;
    }
    nest.AddOuterAxis(size, strides);
  }
  return nest;
}

void LoopNest::AddOuterAxis(int64_t size, const Strides& strides) {
  if (size == 1) return;
  const auto count = static_cast<size_t>(size);
  count_ *= count;
  if (rank_ > 0) {
    Axis& inner = axes_[rank_ - 1];
    bool continues = true;
    for (size_t i = 0; i < kMaxOperands; ++i) {
      continues = continues && strides[i] == inner.strides[i] * static_cast<ptrdiff_t>(inner.size);
    }
    if (continues) {
      inner.size *= count;
      return;
    }
  }
  axes_[rank_++] = {count, strides};
}

Tile LoopNest::TileAt(const Addresses& addresses, size_t first, size_t limit) const {
  Tile tile = FirstTile(addresses);
  tile.first = first;
  std::array<size_t, GS_MAX_RANK> position{};
  for (size_t axis = 0, rest = first; rest > 0; ++axis) {
    position[axis] = rest % axes_[axis].size;
    rest /= axes_[axis].size;
    for (size_t i = 0; i < kMaxOperands; ++i) {
      tile.operands[i].offset += static_cast<ptrdiff_t>(position[axis]) * axes_[axis].strides[i];
    }
  }
  if (position[0] > 0 || limit < tile.columns) {
    tile.rows = 1;
    tile.columns = std::min(tile.columns - position[0], limit);
  } else {
    tile.rows = std::min(tile.rows - position[1], limit / tile.columns);
  }
  return tile;
}

void LoopNest::RunInParts(Device& device, TileLoop* loop, const Addresses& addresses) const {
  device.ParallelRanges(
      count_, kGrain, [&](size_t begin, size_t end) { ForEachTile(addresses, begin, end, loop); });
}

}  // namespace gs::cpu::general
