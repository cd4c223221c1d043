// Makes a WeightFormat from a type that packs one panel and unpacks it again. Its file in
// products/formats defines `kFormat = FormatOf<Type>()`, and ends with GS_DEFINE_WEIGHT_FORMAT.
//
//   struct Type : PackedPanel {
//     static constexpr size_t kGroupSteps;  // A power of two, up to 64.
//     static size_t BytesPerColumn(const WeightForm&, WeightPart);
//     static void Pack(const WeightForm&, WeightPart, const StoredPanel&, void* zeroed);
//
//     Type(const WeightForm&, const PackedParts&, size_t column);
//     Scaling ScalingOf(size_t block, size_t vector) const;  // Scaling and Group are any types
//     Group Load(size_t group, size_t vector) const;         // that fit into a few registers.
//     static Floats Unpack(Group, size_t step, Scaling);
//   };
//
// One whose weights are integer codes adds these, and so gets the product with rounded activations:
//
//     static constexpr size_t kCodeBits;
//     static Words Quad(Group, size_t quad);  // Four consecutive steps a lane, as unsigned bytes.
//     static Floats AddBlock(Floats total, Words dots, Scaling, RoundedRows::BlockSummary);
//
// A format never adds along the depth itself, so it cannot change the order of summation.
#if defined(GEARSHIFT_CPU_FORMAT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_FORMAT_INL_H
#undef GEARSHIFT_CPU_FORMAT_INL_H
#else
#define GEARSHIFT_CPU_FORMAT_INL_H
#endif

#include "products/narrow/rounded_product-inl.h"
#include "products/narrow/unpacking_product-inl.h"
#include "products/narrow/weight_format.hpp"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

template <typename Format>
size_t BytesOfPanels(const WeightForm& form, WeightPart part) {
  return RoundUp(form.columns, kPanelColumns) * Format::BytesPerColumn(form, part);
}

template <typename Format>
void PackPanels(const WeightForm& form, WeightPart part, const StoredMatrix& from, Interval columns,
                void* packed) {
  const size_t column_bytes = Format::BytesPerColumn(form, part);
  for (size_t column = columns.begin; column < columns.end; column += kPanelColumns) {
    StoredPanel panel{from, form.RowsOf(part), std::min(kPanelColumns, columns.end - column)};
    panel.first = from.IndexOf(0, column);
    void* to = static_cast<std::byte*>(packed) + column * column_bytes;
    std::memset(to, 0, kPanelColumns * column_bytes);
    Format::Pack(form, part, panel, to);
  }
}

template <typename Format>
void ReadPanelColumn(const WeightForm& form, const PackedParts& b, size_t column, float* to) {
  const Format panel(form, b, column / kPanelColumns * kPanelColumns);
  const size_t vector = column % kPanelColumns / kLanes;
  for (size_t step = 0; step < form.depth; ++step) {
    const auto group = panel.Load(step / Format::kGroupSteps, vector);
    float lanes[kLanes];
    StoreFloats(Format::Unpack(group, step % Format::kGroupSteps, {}), lanes);
    to[step] = lanes[column % kLanes];
  }
}

template <typename Format>
constexpr WeightFormat FormatOf() {
  static_assert(kCacheLineBytes % Format::kGroupSteps == 0);
  WeightFormat format{Format::kGroupSteps,
                      BytesOfPanels<Format>,
                      PackPanels<Format>,
                      MultiplyUnpacking<Format>,
                      nullptr,
                      nullptr};
  if constexpr (requires { typename Format::Element; })
    format.read_column = ReadPanelColumn<Format>;
  if constexpr (requires { Format::kCodeBits; }) format.multiply_rounded = MultiplyRounded<Format>;
  return format;
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Offers kFormat, as built for each instruction set, to the table's row of that name.
#undef GS_DEFINE_WEIGHT_FORMAT
#if HWY_ONCE
#define GS_DEFINE_WEIGHT_FORMAT(name)                                                         \
  namespace gs::cpu {                                                                         \
  const WeightFormat& name##Format(InstructionSet set) { return *GS_DISPATCH(set, kFormat); } \
  }
#else
#define GS_DEFINE_WEIGHT_FORMAT(name)
#endif

#endif
