// A format of 16-bit floats, given what widens a vector of them. They lie as float32 would.
#if defined(GEARSHIFT_CPU_HALVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_HALVES_INL_H
#undef GEARSHIFT_CPU_HALVES_INL_H
#else
#define GEARSHIFT_CPU_HALVES_INL_H
#endif

#include "products/narrow/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

HWY_INLINE Floats WidenBFloat16s(const uint16_t* from) {
  const auto halves = hn::LoadU(hn::Rebind<uint16_t, FloatTag>(), from);
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kWords, halves)));
}

HWY_INLINE Floats WidenFloat16s(const uint16_t* from) {
#if HWY_TARGET == HWY_SCALAR
  return Splat(WidenFloat16(*from));  // Highway's own turns infinity into a number.
#else
  const hn::Rebind<hwy::float16_t, FloatTag> tag;
  return hn::PromoteTo(kFloats, hn::LoadU(tag, reinterpret_cast<const hwy::float16_t*>(from)));
#endif
}

template <Floats (*kWidenVector)(const uint16_t*)>
struct Halves : PackedPanel {
  using Element = uint16_t;
  struct Unscaled {};

  static constexpr auto kWiden = kWidenVector;
  static constexpr size_t kGroupSteps = 2;

  static size_t BytesPerColumn(const WeightForm& form, WeightPart /*part*/) {
    return RoundUp(form.depth, kGroupSteps) * sizeof(Element);
  }

  // A column's pairs of steps are transposed as words, and then parted.
  static void PackPairs(InstructionSet set, const StoredPanel& from, Element* to) {
    const void* first = static_cast<const std::byte*>(from.data) + from.first * sizeof(Element);
    GemmRoutinesFor(set).copy({static_cast<const float*>(first), 1, from.column_stride / 2},
                              from.rows / 2, from.columns, reinterpret_cast<float*>(to),
                              kPanelColumns);
    for (size_t row = 0; row < from.rows; row += 2, to += 2 * kPanelColumns) {
      Element pairs[2 * kPanelColumns];
      std::memcpy(pairs, to, sizeof(pairs));
      for (size_t column = 0; column < kPanelColumns; ++column) {
        to[column] = pairs[2 * column];
        to[kPanelColumns + column] = pairs[2 * column + 1];
      }
    }
  }

  // Of a float32, it takes the upper half.
  static void Pack(const WeightForm& form, WeightPart /*part*/, StoredPanel from, void* packed) {
    const size_t stored_bytes = ElementBytes(from.type);
    const auto* halves = static_cast<const std::byte*>(from.data) + stored_bytes - sizeof(Element);
    auto* to = static_cast<Element*>(packed);
    if (stored_bytes == sizeof(Element) && from.row_stride == 1 && from.rows % 2 == 0 &&
        from.column_stride % 2 == 0) {
      return PackPairs(form.set, from, to);
    }
    for (size_t row = 0; row < from.rows; ++row, to += kPanelColumns) {
      for (size_t column = 0; column < from.columns; ++column) {
        std::memcpy(to + column, halves + stored_bytes * from.IndexOf(row, column),
                    sizeof(Element));
      }
    }
  }

  Halves(const WeightForm& form, const PackedParts& b, size_t column)
      : PackedPanel(b[kWeightElements], column, BytesPerColumn(form, kWeightElements),
                    DivideUp(form.depth, kGroupSteps)) {}

  HWY_INLINE Unscaled ScalingOf(size_t /*block*/, size_t /*vector*/) const { return {}; }

  HWY_INLINE const Element* Load(size_t group, size_t vector) const {
    return reinterpret_cast<const Element*>(data) + group * kGroupSteps * kPanelColumns +
           vector * kLanes;
  }

  static HWY_INLINE Floats Unpack(const Element* group, size_t step, Unscaled /*scaling*/) {
    return kWidenVector(group + step * kPanelColumns);
  }
};

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
