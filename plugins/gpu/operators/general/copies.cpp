#include "operators/general/copies.hpp"

namespace gs::gpu::general {
namespace {

constexpr size_t kTurnedSide = 32;  // SIDE in move.cl.

}  // namespace

StridedCopy::StridedCopy(const Launch& launch, gs_type type, const Walk& walk, int64_t first)
    : walk_(walk), unit_bytes_(ElementBytes(type)), first_(first) {
  Recipe recipe{"general/move.cl", "Move", kGroupSize};
  if (PlanTurn()) {
    recipe.kernel = "Turn";
    recipe.constants = {{"UNIT", unit_bytes_ == 2 ? "ushort" : "uint"}};
  } else {
    WidenUnit();
  }
  program_ = CheckedProgram(launch, recipe);
}

StridedCopy StridedCopy::Transposing(const Launch& launch, gs_type type, int64_t batch,
                                     int64_t rows, int64_t columns) {
  Walk walk = StartWalk();
  AddOuterAxis(walk, rows, {columns});
  AddOuterAxis(walk, columns, {1});
  AddOuterAxis(walk, batch, {rows * columns});
  return {launch, type, walk};
}

void StridedCopy::WidenUnit() {
  WalkAxis& run = walk_.axes[0];
  if (run.strides[0] != 1) return;
  const std::span outer = std::span(walk_.axes).subspan(1, walk_.outermost);
  size_t multiples = run.size.size | static_cast<size_t>(first_);
  for (const WalkAxis& axis : outer) multiples |= static_cast<size_t>(axis.strides[0]);
  // The lowest bit that is set in any of them decides.
  const auto factor = static_cast<int>(UnitDividing(multiples * unit_bytes_) / unit_bytes_);
  for (WalkAxis& axis : outer) axis.strides[0] /= factor;
  run.size = DivisorOf(run.size.size / factor);
  walk_.count /= factor;
  first_ /= factor;
  unit_bytes_ *= factor;
}

bool StridedCopy::PlanTurn() {
  constexpr size_t kLeastSide = 8;
  const std::span axes = std::span(walk_.axes).first(walk_.outermost + 1);
  const auto dense =
      std::ranges::find(axes, 1, [](const WalkAxis& axis) { return axis.strides[0]; });
  if (dense == axes.end() || axes[0].strides[0] <= 1 || first_ != 0 || walk_.count == 0 ||
      (unit_bytes_ != 2 && unit_bytes_ != 4) ||
      std::min(axes[0].size.size, dense->size.size) < kLeastSide) {
    return false;
  }
  rows_ = axes[0].size.size;
  row_step_ = axes[0].strides[0];
  columns_ = dense->size.size;
  Walk matrices = StartWalk();
  int64_t step = axes[0].size.size;
  for (const WalkAxis& axis : axes.subspan(1)) {
    if (&axis == &*dense) {
      column_step_ = step;
    } else {
      AddOuterAxis(matrices, axis.size.size, {axis.strides[0], step});
    }
    step *= axis.size.size;
  }
  walk_ = matrices;
  return true;
}

void StridedCopy::Run(const Launch& launch, gs_memory source, gs_memory target) const {
  if (rows_ == 0) {
    return Queue(launch, program_, GridOfItems(walk_.count),
                 {source, target, Argument::Of(walk_), first_, unit_bytes_});
  }
  Queue(launch, program_,
        {walk_.count * DivideUp(rows_, kTurnedSide) * DivideUp(columns_, kTurnedSide)},
        {source, target, Argument::Of(walk_), rows_, columns_, row_step_, column_step_});
}

PartsCopy::PartsCopy(const Launch& launch)
    : program_(CheckedProgram(launch, {"general/move.cl", "MoveParts", kGroupSize})) {}

void PartsCopy::Run(const Launch& launch, Way way, const gs_tensor& whole,
                    std::span<const gs_tensor* const> parts, size_t axis) const {
  const auto row_bytes = [axis](const gs_tensor& tensor) {
    return ElementCount(tensor.shape, axis) * ElementBytes(tensor.type);
  };
  size_t multiples = 0;
  for (const gs_tensor* part : parts) multiples |= row_bytes(*part);
  const size_t unit = UnitDividing(multiples);
  Parts some{.unit_bytes = static_cast<uint>(unit),
             .rows = SizeOf(whole.shape, 0, axis),
             .whole_width = static_cast<uint>(row_bytes(whole) / unit)};
  while (!parts.empty()) {
    std::array<gs_memory, 4> memories{};
    uint width = 0;
    for (size_t i = 0; i < memories.size(); ++i) {
      if (!parts.empty()) {
        memories[i] = parts[0]->memory;
        width += static_cast<uint>(row_bytes(*parts[0]) / unit);
        parts = parts.subspan(1);
      }
      some.ends[i] = width;
    }
    some.width = DivisorOf(width);
    Queue(launch, program_, GridOfItems(size_t{some.rows} * width),
          {whole, memories[0], memories[1], memories[2], memories[3], Argument::Of(some),
           way == Way::kJoin});
    some.first += width;
  }
}

}  // namespace gs::gpu::general
