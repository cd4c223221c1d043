// The exact product of two matrices of bytes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/narrow/integer_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/narrow/codes-inl.h"
#include "products/narrow/dots-inl.h"
#include "products/narrow/rounding-inl.h"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

// The format of bytes with no scales, where no code has more than kBits.
template <size_t kBits>
struct BareBytes : WordPanel {
  using WordPanel::WordPanel;

  static constexpr size_t kCodeBits = kBits;
  static constexpr size_t kGroupSteps = 4;
  static HWY_INLINE Words Quad(Words words, size_t /*quad*/) { return words; }
};

template <size_t kBits, bool kVnni, size_t kRows>
void SumIntegerTile(const BareBytes<kBits>& shared_panel, const int8_t* a, size_t a_stride,
                    ReadAhead& shared_read_ahead, int32_t* to) {
  const BareBytes<kBits> panel = shared_panel;  // Copies can live in registers.
  ReadAhead read_ahead = shared_read_ahead;
  Words sums[kRows][kTileVectors];
  SumGroups<kVnni>(panel, {0, panel.groups}, a, a_stride, read_ahead, sums);
  shared_read_ahead = read_ahead;
  ForEachTileVector<kRows>([&](size_t row, size_t v) GS_INLINE_LAMBDA {
    hn::StoreU(sums[row][v], kWords, to + row * kPanelColumns + v * kLanes);
  });
}

// Takes the zero points out of a tile's sums, and scales them.
void CorrectSums(const IntegerOperands& operands, const TilePlace& place, const int32_t* sums,
                 float* to, size_t to_stride) {
  const int32_t* row_sums = operands.row_sums + place.row;
  const bool is_scaled = operands.scales != nullptr;
  const size_t rows = place.rows;
  ForEachVector(place.columns, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const size_t column = place.column + first;
    const Words zeros = hn::Sub(hn::LoadU(kWords, operands.b_zeros + column),
                                hn::Set(kWords, operands.b_lowered_by));
    const Words shared =
        hn::Mul(hn::LoadU(kWords, operands.column_sums + column), hn::Set(kWords, operands.a_zero));
    const Floats scales = is_scaled ? LoadFloats(operands.scales + column) : Splat(1);
    for (size_t row = 0; row < rows; ++row) {
      const Words sum = hn::Sub(hn::LoadU(kWords, sums + row * kPanelColumns + first),
                                hn::Add(shared, hn::Mul(zeros, hn::Set(kWords, row_sums[row]))));
      const Floats result =
          is_scaled ? hn::Mul(hn::ConvertTo(kFloats, sum), scales) : hn::BitCast(kFloats, sum);
      StoreFirst(result, to + row * to_stride + first, lanes);
    }
  });
}

template <size_t kBits, bool kVnni>
void MultiplyCodes(InstructionSet set, const IntegerOperands& operands, const GemmBlock& block) {
  // Without the one instruction, products and the operands' halves need registers too.
  constexpr size_t kRows = kVnni ? kTileRows : (kBits < 8 ? kTileRows - 1 : kTileRows / 2);
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&SumIntegerTile<kBits, kVnni, kIndex + 1>...};
  }(std::make_index_sequence<kRows>());
  const auto finish = GemmRoutinesFor(set).finish;
  const GemmOperands& output = operands.output;
  HWY_ALIGN int32_t sums[kRows * kPanelColumns];
  HWY_ALIGN float scaled[kRows * kPanelColumns];
  for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    const BareBytes<kBits> panel(operands.b, column, DivideUp(block.sizes.depth, 4));
    const auto multiply_tile = [&](const TilePlace& place, ReadAhead& read_ahead) GS_INLINE_LAMBDA {
      kLoops[place.rows - 1](panel, operands.a + place.row * operands.a_stride, operands.a_stride,
                             read_ahead, sums);
      if (output.epilogue.IsIdentity()) {
        return CorrectSums(operands, place, sums,
                           output.c + place.row * output.c_stride + place.column, output.c_stride);
      }
      CorrectSums(operands, place, sums, scaled, kPanelColumns);
      finish(output, {scaled, kPanelColumns}, place);
    };
    ForEachTileOfPanel(block, kRows, column, panel, multiply_tile);
  }
}

void MultiplyIntegers(InstructionSet set, const IntegerOperands& operands, const GemmBlock& block) {
  if (HasVnni(set)) return MultiplyCodes<8, kIsAvx>(set, operands, block);
  if (operands.b_is_narrow) return MultiplyCodes<kIsAvx ? 7 : 8, false>(set, operands, block);
  MultiplyCodes<8, false>(set, operands, block);
}

constexpr IntegerRoutines kIntegerRoutines = {RoundRow, MultiplyIntegers, CopyRowOfBytes, FindRange,
                                              RoundToBytes};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const IntegerRoutines& IntegerRoutinesFor(InstructionSet set) {
  return *GS_DISPATCH(set, kIntegerRoutines);
}

}  // namespace gs::cpu
#endif
