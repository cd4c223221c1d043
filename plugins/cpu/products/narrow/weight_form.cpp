#include "products/narrow/weight_form.hpp"

#include "products/narrow/weight_format.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kWeightsPerThread = size_t{1} << 15;
constexpr size_t kActivationsPerThread = size_t{1} << 12;

}  // namespace

WeightForm::WeightForm(InstructionSet target, gs_type stored, size_t rows, size_t width)
    : set(target),
      type(stored),
      format(FindWeightFormat(stored)),
      depth(rows),
      columns(width),
      group_steps(WeightFormatAt(format, set).group_steps),
      block_groups(std::max<size_t>(groups(), 1)),
      tile(WeightFormatAt(format, set).tile) {
  if (tile.columns == 0) tile = GemmRoutinesFor(set).tile();
  if (IsSignedCode(type)) CentreZeroPoints();
}

size_t WeightForm::PackedBytes(WeightPart part) const {
  return RoundUp(WeightFormatAt(format, set).packed_bytes(*this, part), kCacheLineBytes);
}

void WeightForm::Pack(Device& device, WeightPart part, const StoredMatrix& from,
                      void* packed) const {
  if (RowsOf(part) == 0) return;
  const auto pack = WeightFormatAt(format, set).pack;
  const size_t grain = RoundUp(DivideUp(kWeightsPerThread, RowsOf(part)), panel_columns());
  device.ParallelRanges(columns, grain, [&](size_t begin, size_t end) {
    pack(*this, part, from, {begin, end}, packed);
  });
}

size_t WeightForm::ScratchCount(size_t rows) const {
  return rounds_activations ? rows * RoundedRows::RowCount(*this) : 0;
}

void WeightForm::Multiply(Device& device, const GemmPlan& plan, size_t threads,
                          const GemmOperands& operands, const PackedParts& b,
                          float* scratch) const {
  PrepareRows(device, threads, {operands.a, operands.a_stride}, plan.sizes().rows, scratch);
  plan.ForEachBlock(device,
                    [&](const GemmBlock& block) { MultiplyBlock(operands, b, scratch, block); });
}

void WeightForm::PrepareRows(Device& device, size_t threads, MatrixView a, size_t rows,
                             float* scratch) const {
  if (!rounds_activations) return;
  const auto own = WeightFormatAt(format, set).round_row;
  const auto round_row = own != nullptr ? own : IntegerRoutinesFor(set).round_row;
  const RoundedRows rounded(*this, scratch);
  const size_t grain = threads == 1 ? rows : DivideUp(kActivationsPerThread, depth);
  device.ParallelRanges(rows, grain, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) round_row(*this, a.At(row, 0), rounded.From(row));
  });
}

void WeightForm::MultiplyBlock(const GemmOperands& operands, const PackedParts& b, float* scratch,
                               const GemmBlock& block) const {
  const WeightFormat& routines = WeightFormatAt(format, set);
  if (!rounds_activations) return routines.multiply(*this, operands, b, block);
  routines.multiply_rounded(*this, RoundedRows(*this, scratch), operands, b, block);
}

void WeightForm::ReadColumn(const PackedParts& b, size_t column, float* to) const {
  WeightFormatAt(format, set).read_column(*this, b, column, to);
}

}  // namespace gs::cpu
