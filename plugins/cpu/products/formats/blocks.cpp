// The quantised formats of a checkpoint, which always take activations rounded to 8 bits.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/formats/blocks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/blocks/block_tile-inl.h"
#include "products/narrow/weight_format.hpp"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

// Each height is a loop for each format, so there are few: the tallest, and those up to a short
// one.
constexpr size_t kShortRows = HWY_TARGET == HWY_SCALAR ? 1 : 4;
constexpr size_t kTallRows = kRegisters == 32 ? 2 * kShortRows : kShortRows;
// How far a single pass over the weights fetches ahead of itself.
constexpr size_t kLeadBytes = 6 << 10;

using TileLoop = void (*)(const BlockTile&, ReadAheadIn<1>&);
using TileLoops = std::array<TileLoop, kShortRows + 1>;

template <BlockType kType, bool kHasDot>
constexpr TileLoops kTileLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return TileLoops{&MultiplyBlockTile<kType, kHasDot, kIndex + 1>...,
                   &MultiplyBlockTile<kType, kHasDot, kTallRows>};
}(std::make_index_sequence<kShortRows>());

struct LoopsOfFormat {
  const TileLoops* loops;
  size_t column_bytes;
};

LoopsOfFormat LoopsFor(const WeightForm& form) {
  constexpr bool kMayHaveDot = HWY_TARGET != HWY_SCALAR;
  constexpr bool kMustHaveDot = HWY_TARGET == HWY_AVX3;
  const bool has_dot = kIsNeon ? form.set.Has(Capability::kNeonDot) : HasVnni(form.set);
  LoopsOfFormat found{};
  WithQuantisedType(form.block_type, [&]<BlockType kType>() {
    found = {has_dot ? &kTileLoops<kType, kMayHaveDot> : &kTileLoops<kType, kMustHaveDot>,
             ColumnBytes<kType>(form)};
  });
  return found;
}

void MultiplyBlocks(const WeightForm& form, RoundedRows a, const GemmOperands& operands,
                    const PackedParts& b, const GemmBlock& block) {
  const auto [loops, column_bytes] = LoopsFor(form);
  const size_t panel_bytes = column_bytes * kBlockColumns;
  const size_t rows = block.rows.size();
  const size_t tiles = rows / kTallRows + DivideUp(rows % kTallRows, kShortRows);
  const auto finish = GemmRoutinesFor(form.set).finish;
  HWY_ALIGN float sums[kTallRows * kBlockColumns];
  for (size_t column = block.columns.begin; column < block.columns.end; column += kBlockColumns) {
    const auto* panel = static_cast<const uint8_t*>(b[kWeightElements]) + column * column_bytes;
    const uint8_t* ahead = panel + (tiles == 1 ? kLeadBytes : panel_bytes);
    ReadAheadIn<1> read_ahead(reinterpret_cast<const float*>(ahead), panel_bytes / sizeof(float),
                              form.depth / kGroupCodes * tiles);
    TilePlace place{block.rows.begin, 0, column,
                    std::min(kBlockColumns, block.columns.end - column)};
    for (; place.row < block.rows.end; place.row += place.rows) {
      const size_t left = block.rows.end - place.row;
      place.rows = left >= kTallRows ? kTallRows : std::min(left, kShortRows);
      (*loops)[std::min(place.rows - 1, kShortRows)](
          {panel, form.depth, a.From(place.row).codes(), a.stride_bytes(), sums}, read_ahead);
      finish(operands, {sums, kBlockColumns}, place);
    }
  }
}

void RoundRowInRuns(const WeightForm& form, const float* row, RoundedRows to) {
  const BlockCoding coding = CodingOf(form.block_type);
  if (coding.run == 16) {
    RoundRuns(coding, {row, form.depth}, reinterpret_cast<RoundedRun<16>*>(to.codes()));
  } else {
    RoundRuns(coding, {row, form.depth}, reinterpret_cast<RoundedRun<32>*>(to.codes()));
  }
}

constexpr WeightFormat kFormat{.group_steps = 1,
                               .packed_bytes = BytesOfBlocks,
                               .pack = PackBlocks,
                               .multiply = nullptr,
                               .multiply_rounded = MultiplyBlocks,
                               .read_column = ReadBlockColumn,
                               .round_row = RoundRowInRuns,
                               .tile = {kTallRows, kBlockColumns}};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const WeightFormat& BlocksFormat(InstructionSet set) {
  // AVX-512 without VNNI is rare, and cannot give a byte another's sign. It takes AVX2's loops.
  if (set.Has(Capability::kAvx512) && !set.Has(Capability::kAvx512Vnni)) {
    set = InstructionSet::kBaseline;
    set.Add(Capability::kAvx2);
  }
  return *GS_DISPATCH(set, kFormat);
}

}  // namespace gs::cpu
#endif
