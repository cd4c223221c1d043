// Transposes a block of elements of any size, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/movement/turning_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <bit>

#include "kernels/movement/transposition.hpp"
#include "simd/dispatch.hpp"
#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

using general::TurnedBlock;

// Constants are read where they lie in a file, so all access is by bytes.
template <typename T>
struct Turner {
  static constexpr size_t kSide = 16 / sizeof(T);  // Interleaving stays within 128 bits.

  HWY_INLINE const uint8_t* From(size_t row, size_t column) const {
    return static_cast<const uint8_t*>(block.from) + (column * block.from_stride + row) * sizeof(T);
  }
  HWY_INLINE uint8_t* To(size_t row, size_t column) const {
    return static_cast<uint8_t*>(block.to) + (row * block.to_stride + column) * sizeof(T);
  }

  HWY_INLINE void Elements(Interval rows, Interval columns) const {
    const auto copy = [&](size_t row, size_t column) {
      std::memcpy(To(row, column), From(row, column), sizeof(T));
    };
    if (rows.size() > columns.size()) {
      for (size_t column = columns.begin; column < columns.end; ++column) {
        for (size_t row = rows.begin; row < rows.end; ++row) copy(row, column);
      }
      return;
    }
    for (size_t row = rows.begin; row < rows.end; ++row) {
      for (size_t column = columns.begin; column < columns.end; ++column) copy(row, column);
    }
  }

#if HWY_TARGET != HWY_SCALAR
  // 128 bits from each kSide-th column, as many as fill the vector.
  template <typename Tag>
  HWY_INLINE hn::Vec<Tag> LoadSides(Tag tag, size_t row, size_t column) const {
    if constexpr (hn::MaxLanes(Tag()) == kSide) {
      return hn::BitCast(tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), From(row, column)));
    } else {
      const hn::Half<Tag> half;
      return hn::Combine(tag, LoadSides(half, row, column + hn::MaxLanes(half)),
                         LoadSides(half, row, column));
    }
  }

  // kSide rows of one vector. Each round is a perfect shuffle, and log2(kSide) of them transpose.
  template <typename Tag>
  HWY_INLINE void Squares(Tag tag, size_t row, size_t column) const {
    std::array<hn::Vec<Tag>, kSide> v;
#pragma GCC unroll 16
    for (size_t i = 0; i < kSide; ++i) v[i] = LoadSides(tag, row, column + i);
#pragma GCC unroll 4
    for (size_t round = 1; round < kSide; round *= 2) {
      const auto before = v;
#pragma GCC unroll 8
      for (size_t i = 0; i < kSide / 2; ++i) {
        v[2 * i] = hn::InterleaveLower(tag, before[i], before[i + kSide / 2]);
        v[2 * i + 1] = hn::InterleaveUpper(tag, before[i], before[i + kSide / 2]);
      }
    }
    const hn::Repartition<uint8_t, Tag> bytes;
#pragma GCC unroll 16
    for (size_t i = 0; i < kSide; ++i)
      hn::StoreU(hn::BitCast(bytes, v[i]), bytes, To(row + i, column));
  }

  // Returns the first column that is left.
  template <typename Tag>
  HWY_INLINE size_t Vectors(Tag tag, Interval rows, size_t column) const {
    for (; column + hn::MaxLanes(tag) <= block.columns; column += hn::MaxLanes(tag)) {
      for (size_t row = rows.begin; row < rows.end; row += kSide) Squares(tag, row, column);
    }
    return column;
  }
#endif

  TurnedBlock block;
};

template <typename T>
void Turn(const TurnedBlock& block) {
  const Turner<T> turner{block};
  size_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  // In bands, so that the rows being written stay in the first cache.
  constexpr size_t kBand = std::max<size_t>(kCacheLineBytes / sizeof(T), 32);
  const size_t whole = block.rows - block.rows % Turner<T>::kSide;
  while (row < whole) {
    const Interval rows{row, std::min(row + kBand, whole)};
    size_t column = turner.Vectors(hn::ScalableTag<T>(), rows, 0);
    column = turner.Vectors(hn::Full128<T>(), rows, column);
    turner.Elements(rows, {column, block.columns});
    row = rows.end;
  }
#endif
  turner.Elements({row, block.rows}, {0, block.columns});
}

constexpr std::array kTurningLoops{Turn<uint8_t>, Turn<uint16_t>, Turn<uint32_t>, Turn<uint64_t>};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu::general {

TurningLoop* TurningLoopFor(InstructionSet set, size_t element_bytes) {
  return (*GS_DISPATCH(set, kTurningLoops))[std::countr_zero(element_bytes)];
}

}  // namespace gs::cpu::general
#endif
