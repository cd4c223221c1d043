// Products in float32 with narrow weights. A few rows unpack each weight in a register. More rows
// unpack a piece of a panel, and give that to the float product. Both sum in the same order.
#if defined(GEARSHIFT_CPU_UNPACKING_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_UNPACKING_PRODUCT_INL_H
#undef GEARSHIFT_CPU_UNPACKING_PRODUCT_INL_H
#else
#define GEARSHIFT_CPU_UNPACKING_PRODUCT_INL_H
#endif

#include "products/narrow/panel-inl.h"
#include "products/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

inline constexpr size_t kDirectRows = kTileRows / 2;
inline constexpr size_t kPieceBytes = 24 << 10;  // It stays in the first level.
inline constexpr size_t kPieceDepth = kPieceBytes / sizeof(float) / kPanelColumns;

// Calls visit(step, a row of the panel) for each step of the groups, and each_group() between them.
template <typename Format, typename EachGroup, typename Visit>
HWY_INLINE void UnpackGroups(const Format& panel, size_t block_groups, Interval range,
                             const EachGroup& each_group, const Visit& visit) {
  for (size_t group = range.begin, block = group / block_groups; group < range.end; ++block) {
    decltype(panel.ScalingOf(0, 0)) scalings[kTileVectors];
    Unrolled<kTileVectors>([&](size_t v)
                               GS_INLINE_LAMBDA { scalings[v] = panel.ScalingOf(block, v); });
    for (const size_t end = std::min(range.end, (block + 1) * block_groups); group < end; ++group) {
      each_group();
      decltype(panel.Load(0, 0)) loaded[kTileVectors];
      Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA { loaded[v] = panel.Load(group, v); });
      Unrolled<Format::kGroupSteps>([&](size_t step) GS_INLINE_LAMBDA {
        Floats row[kTileVectors];
        Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
          row[v] = Format::Unpack(loaded[v], step, scalings[v]);
        });
        visit(group * Format::kGroupSteps + step, row);
      });
    }
  }
}

template <typename Format, size_t kRows>
void MultiplyDirectly(const Format& shared_panel, size_t block_groups, const float* a,
                      size_t a_stride, float* to) {
  const Format panel = shared_panel;  // A copy can live in registers.
  Floats sums[kRows][kTileVectors];
  ForEachTileVector<kRows>([&](size_t row, size_t v)
                               GS_INLINE_LAMBDA { sums[row][v] = hn::Zero(kFloats); });
  ReadAhead read_ahead = panel.ReadNext(1);
  UnpackGroups(
      panel, block_groups, {0, panel.groups}, [&]() GS_INLINE_LAMBDA { read_ahead.Round(); },
      [&](size_t step, const Floats* weights) GS_INLINE_LAMBDA {
        Unrolled<kRows>([&](size_t row) GS_INLINE_LAMBDA {
          const Floats element = Splat(a[row * a_stride + step]);
          Unrolled<kTileVectors>(
              [&](size_t v) GS_INLINE_LAMBDA { AddProduct(element, weights[v], sums[row][v]); });
        });
      });
  ForEachTileVector<kRows>([&](size_t row, size_t v) GS_INLINE_LAMBDA {
    StoreFloats(sums[row][v], to + row * kPanelColumns + v * kLanes);
  });
}

template <typename Format>
void MultiplyFewRows(const WeightForm& form, const GemmOperands& operands, const PackedParts& b,
                     const GemmBlock& block) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&MultiplyDirectly<Format, kIndex + 1>...};
  }(std::make_index_sequence<kDirectRows>());
  const auto finish = GemmRoutinesFor(form.set).finish;
  HWY_ALIGN float sums[kDirectRows * kPanelColumns];
  for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    kLoops[block.rows.size() - 1](Format(form, b, column), form.block_groups,
                                  operands.a + block.rows.begin * operands.a_stride,
                                  operands.a_stride, sums);
    finish(operands, {sums, kPanelColumns},
           {block.rows.begin, block.rows.size(), column, PanelWidthAt(block, column)});
  }
}

template <typename Format>
void MultiplyInPieces(const WeightForm& form, const GemmOperands& operands, const PackedParts& b,
                      const GemmBlock& block) {
  constexpr size_t kSteps = Format::kGroupSteps;
  static_assert(kPieceDepth % kSteps == 0);
  const auto multiply_piece = GemmRoutinesFor(form.set).multiply_piece;
  HWY_ALIGN float unpacked[(kPieceDepth + 1) * kPanelColumns];
  for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    const Format panel(form, b, column);
    const size_t group_floats = panel.bytes / sizeof(float) / std::max<size_t>(panel.groups, 1);
    const size_t columns = PanelWidthAt(block, column);
    const size_t width = RoundUp(columns, kLanes);
    size_t first = 0;
    do {  // Even with no depth, one pass writes the epilogue of zero.
      const size_t depth = std::min(kPieceDepth, form.depth - first);
      const Interval groups{first / kSteps, DivideUp(first + depth, kSteps)};
      // In a narrow panel, each row overwrites what the one before wrote too much.
      UnpackGroups(
          panel, form.block_groups, groups, []() GS_INLINE_LAMBDA {},
          [&](size_t step, const Floats* row) GS_INLINE_LAMBDA {
            Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
              StoreFloats(row[v], unpacked + (step - first) * width + v * kLanes);
            });
          });
      multiply_piece(operands, block, {unpacked, first, depth, column, columns},
                     {reinterpret_cast<const float*>(panel.data) + groups.end * group_floats,
                      kPieceDepth / kSteps * group_floats});
      first += kPieceDepth;
    } while (first < form.depth);
  }
}

template <typename Format>
void MultiplyUnpacking(const WeightForm& form, const GemmOperands& operands, const PackedParts& b,
                       const GemmBlock& whole_block) {
  GemmBlock block = whole_block;
  // Weights that lie as floats would take the float product's own loop for a lone row.
  if constexpr (requires { typename Format::Element; }) {
    if (block.rows.size() == 1) {
      block.columns = MultiplyLoneRow<Format::kWiden>(
          operands, block, static_cast<const typename Format::Element*>(b[kWeightElements]),
          RoundUp(form.depth, Format::kGroupSteps), GemmRoutinesFor(form.set).finish);
    }
  }
  if (block.rows.size() <= kDirectRows && form.depth % Format::kGroupSteps == 0) {
    return MultiplyFewRows<Format>(form, operands, b, block);
  }
  MultiplyInPieces<Format>(form, operands, b, block);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
