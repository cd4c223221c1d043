// The product of a lone row, which reads each weight once, and so waits for memory. Several panels
// side by side are as many distant streams, which the processor fetches by itself faster than it
// follows prefetches.
#if defined(GEARSHIFT_CPU_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_ROW_INL_H
#undef GEARSHIFT_CPU_ROW_INL_H
#else
#define GEARSHIFT_CPU_ROW_INL_H
#endif

#include "products/gemm.hpp"
#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// On Zen 5, streams of 16-bit weights gain a fifth from a prefetch a little ahead as well.
template <typename Weight>
HWY_INLINE void FetchStream(const Weight* row, size_t vector) {
  constexpr size_t kLead = 1024 / sizeof(Weight);
  if (HWY_TARGET != HWY_AVX3 || sizeof(Weight) != 2 || vector % 2 != 0) return;
  __builtin_prefetch(row + vector * kLanes + kLead);
}

template <auto kLoad, size_t kPanels, typename Weight>
void MultiplyPanels(const float* a, size_t depth, const Weight* panels, size_t panel_rows,
                    float* to) {
  Floats sums[kPanels][kTileVectors];
  const Tile tile{.sums = to, .sums_stride = kPanelColumns};
  ForEachSum(tile, sums, [](Floats& sum, float*) GS_INLINE_LAMBDA { sum = hn::Zero(kFloats); });
  for (size_t step = 0; step < depth; ++step) {
    const Floats element = Splat(a[step]);
#pragma GCC unroll 32
    for (size_t i = 0; i < kPanels * kTileVectors; ++i) {
      const Weight* row = panels + (i / kTileVectors * panel_rows + step) * kPanelColumns;
      FetchStream(row, i % kTileVectors);
      AddProduct(element, kLoad(row + i % kTileVectors * kLanes),
                 sums[i / kTileVectors][i % kTileVectors]);
    }
  }
  ForEachSum(tile, sums,
             [](Floats sum, float* place) GS_INLINE_LAMBDA { StoreFloats(sum, place); });
}

// Does the whole panels of a block of one row, and returns the columns that are left. kLoad makes a
// vector of floats from as many weights.
template <auto kLoad, typename Weight>
Interval MultiplyLoneRow(const GemmOperands& operands, const GemmBlock& block, const Weight* packed,
                         size_t panel_rows, decltype(GemmRoutines::finish) finish) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&MultiplyPanels<kLoad, kIndex + 1, Weight>...};
  }(std::make_index_sequence<kTileRows>());
  const size_t width = block.columns.size() / kPanelColumns * kPanelColumns;
  const size_t groups = DivideUp(width, kTileRows * kPanelColumns);
  HWY_ALIGN float sums[kTileRows * kPanelColumns];
  for (size_t group = 0; group < groups; ++group) {
    const Interval part = PartOf(width, kPanelColumns, group, groups);
    const size_t column = block.columns.begin + part.begin;
    kLoops[part.size() / kPanelColumns - 1](operands.a + block.rows.begin * operands.a_stride,
                                            block.sizes.depth, packed + column * panel_rows,
                                            panel_rows, sums);
    finish(operands, {sums}, {block.rows.begin, 1, column, part.size()});
  }
  return {block.columns.begin + width, block.columns.end};
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
