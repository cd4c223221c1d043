// Copies a strided matrix into dense rows. Weights are copied straight from a mapped model file, so
// the source may have any alignment, and is only ever read as bytes.
#if defined(GEARSHIFT_CPU_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_COPY_INL_H
#undef GEARSHIFT_CPU_COPY_INL_H
#else
#define GEARSHIFT_CPU_COPY_INL_H
#endif

#include <cstring>

#include "interval.hpp"
#include "products/matrix.hpp"
#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

HWY_INLINE void CopyElements(MatrixView from, Interval rows, Interval columns, float* to,
                             size_t to_stride) {
  if (columns.size() == 0) return;
  for (size_t row = rows.begin; row < rows.end; ++row) {
    for (size_t column = columns.begin; column < columns.end; ++column) {
      std::memcpy(to + row * to_stride + column, static_cast<const void*>(from.At(row, column)),
                  sizeof(float));
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadUnaligned(Tag tag, const float* from) {
  const hn::Repartition<uint8_t, Tag> bytes;
  return hn::BitCast(tag, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from)));
}

// Four consecutive elements from each of the lines 0, 4, 8 and so on, as many as fill the vector.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadQuads(Tag tag, const float* from, size_t line_stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return LoadUnaligned(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, LoadQuads(half, from + hn::MaxLanes(half) * line_stride, line_stride),
                       LoadQuads(half, from, line_stride));
  }
}

// Makes four rows of one vector each from a source whose columns are contiguous. The loads do the
// part of the transposition that would cross 128-bit blocks.
HWY_INLINE void TransposeStrip(const float* from, size_t column_stride, float* to,
                               size_t to_stride) {
  Floats v[4];
  for (size_t i = 0; i < 4; ++i) v[i] = LoadQuads(kFloats, from + i * column_stride, column_stride);
  const Floats even_low = hn::InterleaveLower(kFloats, v[0], v[2]);
  const Floats even_high = hn::InterleaveUpper(kFloats, v[0], v[2]);
  const Floats odd_low = hn::InterleaveLower(kFloats, v[1], v[3]);
  const Floats odd_high = hn::InterleaveUpper(kFloats, v[1], v[3]);
  StoreFloats(hn::InterleaveLower(kFloats, even_low, odd_low), to);
  StoreFloats(hn::InterleaveUpper(kFloats, even_low, odd_low), to + to_stride);
  StoreFloats(hn::InterleaveLower(kFloats, even_high, odd_high), to + 2 * to_stride);
  StoreFloats(hn::InterleaveUpper(kFloats, even_high, odd_high), to + 3 * to_stride);
}
#endif

// Copies what it can of the first `columns`, a multiple of kLanes. Returns how many rows that was.
HWY_INLINE size_t CopyVectors([[maybe_unused]] MatrixView from, [[maybe_unused]] size_t rows,
                              [[maybe_unused]] size_t columns, [[maybe_unused]] float* to,
                              [[maybe_unused]] size_t to_stride) {
#if HWY_TARGET != HWY_SCALAR
  if (from.column_stride == 1) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; column += kLanes) {
        StoreFloats(LoadUnaligned(kFloats, from.At(row, column)), to + row * to_stride + column);
      }
    }
    return rows;
  }
  if (from.row_stride == 1) {
    for (size_t column = 0; column < columns; column += kLanes) {
      for (size_t row = 0; row + 4 <= rows; row += 4) {
        TransposeStrip(from.At(row, column), from.column_stride, to + row * to_stride + column,
                       to_stride);
      }
    }
    return rows / 4 * 4;
  }
#endif
  return 0;
}

// Pads each row with zeros to whole vectors, for which to_stride leaves room.
inline void CopyMatrix(MatrixView from, size_t rows, size_t columns, float* to, size_t to_stride) {
  const size_t whole = columns / kLanes * kLanes;
  const size_t rows_done = CopyVectors(from, rows, whole, to, to_stride);
  CopyElements(from, {rows_done, rows}, {0, whole}, to, to_stride);
  if (whole == columns) return;
  for (size_t row = 0; row < rows; ++row) {
    StoreFloats(hn::Zero(kFloats), to + row * to_stride + whole);
  }
  CopyElements(from, {0, rows}, {whole, columns}, to, to_stride);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
