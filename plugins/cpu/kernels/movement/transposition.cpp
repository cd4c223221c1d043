#include "kernels/movement/transposition.hpp"

#include "kernels/loops.hpp"

namespace gs::cpu::general {

Transposition::Transposition(gs_type type, const LoopNest& nest) : type_(type), nest_(nest) {
  for (size_t axis = 0; axis < nest.axes().size(); ++axis) {
    if (nest.axes()[axis].strides[0] == 1) row_axis_ = axis;
  }
}

Transposition Transposition::OfMatrices(gs_type type, size_t batch, size_t rows, size_t columns) {
  LoopNest nest;
  nest.AddOuterAxis(static_cast<int64_t>(rows), {static_cast<ptrdiff_t>(columns)});
  nest.AddOuterAxis(static_cast<int64_t>(columns), {1});
  nest.AddOuterAxis(static_cast<int64_t>(batch), {static_cast<ptrdiff_t>(rows * columns)});
  return {type, nest};
}

TurnedBlock Transposition::MatrixAt(size_t index, const void* from, void* to) const {
  const std::span<const LoopNest::Axis> axes = nest_.axes();
  TurnedBlock block{.from_stride = static_cast<size_t>(axes[0].strides[0]),
                    .rows = axes[row_axis_].size,
                    .columns = axes[0].size};
  size_t source = 0;
  size_t target = 0;
  for (size_t axis = 1, step = block.columns; axis < axes.size(); step *= axes[axis++].size) {
    if (axis == row_axis_) {
      block.to_stride = step;
      continue;
    }
    source += index % axes[axis].size * static_cast<size_t>(axes[axis].strides[0]);
    target += index % axes[axis].size * step;
    index /= axes[axis].size;
  }
  block.from = static_cast<const std::byte*>(from) + source * ElementBytes(type_);
  block.to = static_cast<std::byte*>(to) + target * ElementBytes(type_);
  return block;
}

void Transposition::Run(Device& device, const void* from, void* to) const {
  if (nest_.count() == 0) return;
  if (row_axis_ == 0) return nest_.Run(device, CopyLoop(type_), {to, {const_cast<void*>(from)}});

  const size_t bytes = ElementBytes(type_);
  TurningLoop* turn = TurningLoopFor(device.instruction_set(), bytes);
  // A matrix is cut across its longer side, into parts of whole cache lines.
  const TurnedBlock sizes = MatrixAt(0, from, to);
  const bool cuts_rows = sizes.rows > sizes.columns;
  const size_t length = std::max(sizes.rows, sizes.columns);
  const size_t elements = sizes.rows * sizes.columns;
  const size_t parts = std::min(DivideUp(elements, kGrain), DivideUp(length, kCacheLineBytes));
  const auto run_part = [&](size_t item) {
    TurnedBlock block = MatrixAt(item / parts, from, to);
    const Interval part = PartOf(length, kCacheLineBytes, item % parts, parts);
    (cuts_rows ? block.rows : block.columns) = part.size();
    block.from = static_cast<const std::byte*>(block.from) +
                 part.begin * bytes * (cuts_rows ? 1 : block.from_stride);
    block.to =
        static_cast<std::byte*>(block.to) + part.begin * bytes * (cuts_rows ? block.to_stride : 1);
    turn(block);
  };
  device.ParallelRanges(nest_.count() / elements * parts, DivideUp(kGrain * parts, elements),
                        [&](size_t begin, size_t end) {
                          for (size_t item = begin; item < end; ++item) run_part(item);
                        });
}

}  // namespace gs::cpu::general
