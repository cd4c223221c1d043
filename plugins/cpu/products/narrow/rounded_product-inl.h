// Products of codes with activations that were rounded to int8, block by block.
#if defined(GEARSHIFT_CPU_ROUNDED_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_ROUNDED_PRODUCT_INL_H
#undef GEARSHIFT_CPU_ROUNDED_PRODUCT_INL_H
#else
#define GEARSHIFT_CPU_ROUNDED_PRODUCT_INL_H
#endif

#include "products/narrow/dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

inline constexpr size_t kRoundedRows = kTileRows / 2;  // Each has sums in integers and in floats.

template <typename Format, bool kVnni, size_t kRows>
void MultiplyRoundedTile(const Format& shared_panel, size_t block_groups, RoundedRows a,
                         ReadAhead& shared_read_ahead, float* to) {
  const Format panel = shared_panel;  // Copies can live in registers.
  ReadAhead read_ahead = shared_read_ahead;
  Floats totals[kRows][kTileVectors];
  ForEachTileVector<kRows>([&](size_t row, size_t v)
                               GS_INLINE_LAMBDA { totals[row][v] = hn::Zero(kFloats); });
  for (size_t group = 0, block = 0; group < panel.groups; group += block_groups, ++block) {
    Words dots[kRows][kTileVectors];
    SumGroups<kVnni>(panel, {group, std::min(group + block_groups, panel.groups)}, a.codes(),
                     a.stride_bytes(), read_ahead, dots);
#pragma GCC unroll 4
    for (size_t v = 0; v < kTileVectors; ++v) {
      const auto scaling = panel.ScalingOf(block, v);
#pragma GCC unroll 4
      for (size_t row = 0; row < kRows; ++row) {
        totals[row][v] =
            Format::AddBlock(totals[row][v], dots[row][v], scaling, a.From(row).summaries()[block]);
      }
    }
  }
  shared_read_ahead = read_ahead;
  ForEachTileVector<kRows>([&](size_t row, size_t v) GS_INLINE_LAMBDA {
    StoreFloats(totals[row][v], to + row * kPanelColumns + v * kLanes);
  });
}

template <typename Format>
void MultiplyRounded(const WeightForm& form, RoundedRows a, const GemmOperands& operands,
                     const PackedParts& b, const GemmBlock& block) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{std::array{&MultiplyRoundedTile<Format, false, kIndex + 1>...},
                      std::array{&MultiplyRoundedTile<Format, kIsAvx, kIndex + 1>...}};
  }(std::make_index_sequence<kRoundedRows>());
  const auto& loops = kLoops[HasVnni(form.set) ? 1 : 0];
  const auto finish = GemmRoutinesFor(form.set).finish;
  HWY_ALIGN float sums[kRoundedRows * kPanelColumns];
  for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    const Format panel(form, b, column);
    ForEachTileOfPanel(block, kRoundedRows, column, panel,
                       [&](const TilePlace& place, ReadAhead& read_ahead) GS_INLINE_LAMBDA {
                         loops[place.rows - 1](panel, form.block_groups, a.From(place.row),
                                               read_ahead, sums);
                         finish(operands, {sums, kPanelColumns}, place);
                       });
  }
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
