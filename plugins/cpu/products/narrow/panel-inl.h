// What the formats of narrow weights and their loops share.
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

// One panel's share of a part, as the model stores it.
struct StoredPanel : StoredMatrix {
  size_t rows;
  size_t columns;  // At most kPanelColumns.
};

// Where one panel's packed elements lie. Panels follow each other, and the last is padded to the
// full width.
struct PackedPanel {
  PackedPanel(const void* elements, size_t column, size_t column_bytes, size_t group_count)
      : data(static_cast<const std::byte*>(elements) + column * column_bytes),
        bytes(kPanelColumns * column_bytes),
        groups(group_count) {}

  // Fetches the panel after this one during `passes` over it, with a round for each group.
  HWY_INLINE ReadAhead ReadNext(size_t passes) const {
    return {reinterpret_cast<const float*>(data + bytes), bytes / sizeof(float), groups * passes};
  }

  const std::byte* data;
  size_t bytes;
  size_t groups;
};

HWY_INLINE size_t PanelWidthAt(const GemmBlock& block, size_t column) {
  return std::min(kPanelColumns, block.columns.end - column);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
