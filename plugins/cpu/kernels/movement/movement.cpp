// Kernels that copy elements to other places. They know the size of an element, and not its type.
#include <cstring>

#include "gearshift/ops/movement/concat.hpp"
#include "gearshift/ops/movement/slice.hpp"
#include "gearshift/ops/movement/transpose.hpp"
#include "kernels/kernels.hpp"
#include "kernels/loop_nest.hpp"
#include "kernels/loops.hpp"
#include "kernels/movement/transposition.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

// Doubles what is already filled, so that the C library's vectors do the work.
template <typename Bits>
void FillRow(Bits* row, size_t columns, Bits value) {
  constexpr size_t kSeeds = 32;
  constexpr size_t kLongestCopy = 4096;  // Its source stays in the first cache.
  size_t filled = std::min(columns, kSeeds);
  std::fill_n(row, filled, value);
  while (filled < columns) {
    const size_t count = std::min({filled, columns - filled, kLongestCopy});
    std::memcpy(row + filled, row, count * sizeof(Bits));
    filled += count;
  }
}

template <typename Bits>
void CopyStrided(const Tile& shared_tile) {
  const Tile tile = shared_tile;  // Unlike the caller's, this one cannot alias the output.
  for (size_t row = 0; row < tile.rows; ++row) {
    Bits* output = tile.DenseRow<Bits>(row);
    for (size_t i = 0; i < tile.columns; ++i) output[i] = tile.At<Bits>(0, row, i);
  }
}

template <typename Bits>
void CopyTile(const Tile& tile) {
  const ptrdiff_t stride = tile.operands[0].column_stride;
  if (stride != 0 && stride != 1) return CopyStrided<Bits>(tile);
  for (size_t row = 0; row < tile.rows; ++row) {
    if (stride == 1) {
      std::memcpy(tile.DenseRow<Bits>(row), tile.Row<Bits>(0, row), tile.columns * sizeof(Bits));
    } else {
      FillRow(tile.DenseRow<Bits>(row), tile.columns, *tile.Row<Bits>(0, row));
    }
  }
}

struct CopyPlan {
  TileLoop* loop;
  LoopNest nest;
  size_t skipped_bytes;  // Before the input's element that comes first in the output.
};

// Expand and Slice differ only in their strides.
struct StridedCopyKernel {
  void Run(const Launch& launch, const CopyPlan& plan) const {
    plan.nest.Run(
        Device::From(launch.device()), plan.loop,
        {Data<void>(launch.output(0)), {Data<std::byte>(launch.input(0)) + plan.skipped_bytes}});
  }
};

struct ExpandKernel : StridedCopyKernel {
  CopyPlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& input = launch.input(0);
    return {CopyLoop(input.type),
            LoopNest::Broadcasting(launch.output(0).shape, std::array{&input.shape})};
  }
};

// Axis i of the output is axis source(i) of an input that is seen in this shape.
template <typename Source>
Transposition TransposingPlan(gs_type type, const gs_shape& shape, const Source& source) {
  LoopNest nest;
  for (size_t axis = shape.rank; axis-- > 0;) {
    nest.AddOuterAxis(shape.sizes[source(axis)], {StrideOf(shape, source(axis))});
  }
  return {type, nest};
}

struct TransposingKernel {
  static void Run(const Launch& launch, const Transposition& plan) {
    plan.Run(Device::From(launch.device()), Data<void>(launch.input(0)),
             Data<void>(launch.output(0)));
  }
};

struct TransposeKernel : TransposingKernel {
  explicit TransposeKernel(Node node) : order(ops::Transpose(node).order) {}

  Transposition Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& shape = launch.input(0).shape;
    return TransposingPlan(launch.input(0).type, shape,
                           [&](size_t axis) { return order.Source(axis, shape.rank); });
  }

  Permutation order;
};

// DepthToSpace and SpaceToDepth are transpositions of six axes.
struct BlockMoveKernel : TransposingKernel {
  explicit BlockMoveKernel(Node node) : op(node) {}

  Transposition Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const int64_t block = op.block;
    const int64_t* space = (op.to_space ? launch.output(0) : launch.input(0)).shape.sizes;
    const gs_shape spread =
        MakeShape({space[0], space[1], space[2] / block, block, space[3] / block, block});
    // Where each axis of the deep side lies in `spread`.
    using Order = std::array<size_t, 6>;
    const Order order = op.channel_first ? Order{0, 1, 3, 5, 2, 4} : Order{0, 3, 5, 1, 2, 4};
    const gs_type type = launch.input(0).type;
    if (!op.to_space)
      return TransposingPlan(type, spread, [&](size_t axis) { return order[axis]; });

    gs_shape deep = spread;
    Order inverse{};
    for (size_t axis = 0; axis < order.size(); ++axis) {
      deep.sizes[axis] = spread.sizes[order[axis]];
      inverse[order[axis]] = axis;
    }
    return TransposingPlan(type, deep, [&](size_t axis) { return inverse[axis]; });
  }

  ops::BlockMove op;
};

struct SliceKernel : StridedCopyKernel {
  explicit SliceKernel(Node node) : op(node) {}

  CopyPlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& input = launch.input(0);
    const auto ranges = op.Ranges(launch);
    CopyPlan plan{CopyLoop(input.type)};
    for (size_t axis = input.shape.rank; axis-- > 0;) {
      const ptrdiff_t stride = StrideOf(input.shape, axis);
      plan.nest.AddOuterAxis(ranges[axis].count, {ranges[axis].step * stride});
      plan.skipped_bytes += ranges[axis].start * stride * ElementBytes(input.type);
    }
    return plan;
  }

  ops::Slice op;
};

// Concat if kJoins, else Split. Each row of the whole is one row of every part, side by side.
template <bool kJoins>
struct PartsKernel {
  explicit PartsKernel(Node node)
      : axis(ResolveAxis(kJoins ? ops::Concat(node).axis : ops::Split(node).axis(),
                         node.input(0).shape.rank)) {}

  void Run(const Launch& launch) const {
    const gs_tensor& whole = kJoins ? launch.output(0) : launch.input(0);
    const size_t rows = ElementCount(whole.shape, 0, axis);
    const size_t whole_width = RowBytes(whole);
    std::byte* place = Data<std::byte>(whole);
    for (size_t i = 0; i < (kJoins ? launch.input_count() : launch.output_count()); ++i) {
      const gs_tensor& part = kJoins ? launch.input(i) : launch.output(i);
      const size_t width = RowBytes(part);
      Device::From(launch.device())
          .ParallelRanges(rows * width, kGrain * sizeof(float), [&](size_t begin, size_t end) {
            CopyBytes(place, whole_width, Data<std::byte>(part), width, begin, end);
          });
      place += width;
    }
  }

  size_t RowBytes(const gs_tensor& tensor) const {
    return ElementCount(tensor.shape, axis) * ElementBytes(tensor.type);
  }

  // Moves a part's bytes from begin up to end.
  static void CopyBytes(std::byte* place, size_t whole_width, std::byte* part, size_t width,
                        size_t begin, size_t end) {
    if (width == sizeof(float)) {  // As when columns are stacked.
      for (place += begin / width * whole_width; begin < end;
           begin += width, place += whole_width) {
        std::memcpy(kJoins ? place : part + begin, kJoins ? part + begin : place, sizeof(float));
      }
    }
    for (size_t row = begin / width; begin < end; ++row) {
      const size_t column = begin - row * width;
      const size_t count = std::min(width - column, end - begin);
      std::byte* in_whole = place + row * whole_width + column;
      std::memcpy(kJoins ? in_whole : part + begin, kJoins ? part + begin : in_whole, count);
      begin += count;
    }
  }

  size_t axis;
};

}  // namespace

TileLoop* CopyLoop(gs_type type) {
  return WithElementBits(type, []<typename Bits>(Bits) { return &CopyTile<Bits>; });
}

void AddMovementKernels(OperatorSet& set) {
  set.AddKernel<ExpandKernel>("cpu", "", "Expand");
  set.AddKernel<TransposeKernel>("cpu", "", "Transpose");
  set.AddKernel<BlockMoveKernel>("cpu", "", "DepthToSpace");
  set.AddKernel<BlockMoveKernel>("cpu", "", "SpaceToDepth");
  set.AddKernel<SliceKernel>("cpu", "", "Slice");
  set.AddKernel<PartsKernel<true>>("cpu", "", "Concat");
  set.AddKernel<PartsKernel<false>>("cpu", "", "Split");
}

}  // namespace gs::cpu::general
