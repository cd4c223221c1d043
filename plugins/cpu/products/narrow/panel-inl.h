// One panel of narrow weights, as the vector loops read it.
#if defined(GEARSHIFT_CPU_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_PANEL_INL_H
#undef GEARSHIFT_CPU_PANEL_INL_H
#else
#define GEARSHIFT_CPU_PANEL_INL_H
#endif

#include "products/narrow/routines.hpp"
#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

using WordTag = hn::RebindToSigned<FloatTag>;
using Words = hn::Vec<WordTag>;
inline constexpr WordTag kWords;

template <typename Body, size_t... kIndex>
HWY_INLINE void CallWithEach(const Body& body, std::index_sequence<kIndex...> /*indices*/) {
  (body(kIndex), ...);
}

// Calls body(i) for each i below kCount, with no loop, so that arrays stay in registers.
template <size_t kCount, typename Body>
HWY_INLINE void Unrolled(const Body& body) {
  CallWithEach(body, std::make_index_sequence<kCount>());
}

template <size_t kRows, typename Body>
HWY_INLINE void ForEachTileVector(const Body& body) {
  Unrolled<kRows * kTileVectors>(
      [&](size_t i) GS_INLINE_LAMBDA { body(i / kTileVectors, i % kTileVectors); });
}

// Fetches the panel after this one during `passes` over it.
HWY_INLINE ReadAhead ReadNextPanel(const int32_t* panel, size_t words, size_t passes) {
  const size_t count = words * kPanelColumns;
  return {reinterpret_cast<const float*>(panel + count), count, words * passes};
}

class NarrowPanel {
 public:
  NarrowPanel(const WeightForm& form, const PackedParts& b, size_t column)
      : word_count(form.words()),
        block_words(form.block_words),
        words(static_cast<const int32_t*>(b[kWeightElements]) + column * word_count),
        scales_(static_cast<const float*>(b[kWeightScales])),
        zeros_(b[kWeightZeros]),
        first_(column * form.blocks()),
        panel_size_(kPanelColumns * form.blocks()),
        zero_points_(form.zero_points),
        fixed_zero_(form.fixed_zero) {}

  HWY_INLINE Floats Scales(size_t block, size_t vector) const {
    const float* from = scales_ + first_ + block * kPanelColumns + vector * kLanes;
    __builtin_prefetch(from + panel_size_, /*rw=*/0, /*locality=*/2);
    return LoadFloats(from);
  }

  HWY_INLINE Floats Zeros(size_t block, size_t vector) const {
    if (zero_points_ == ZeroPoints::kFixed) return Splat(fixed_zero_);
    const size_t index = first_ + block * kPanelColumns + vector * kLanes;
    if (zero_points_ == ZeroPoints::kFloats) {
      return LoadFloats(static_cast<const float*>(zeros_) + index);
    }
    const auto codes =
        hn::LoadU(hn::Rebind<uint8_t, FloatTag>(), static_cast<const uint8_t*>(zeros_) + index);
    return hn::ConvertTo(kFloats, hn::PromoteTo(kWords, codes));
  }

  size_t word_count;
  size_t block_words;
  const int32_t* words;

 private:
  const float* scales_;
  const void* zeros_;
  size_t first_;
  size_t panel_size_;
  ZeroPoints zero_points_;
  float fixed_zero_;
};

HWY_INLINE size_t PanelWidthAt(const GemmBlock& block, size_t column) {
  return std::min(kPanelColumns, block.columns.end - column);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
