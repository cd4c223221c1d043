// The innermost loop of the matrix product: a tile of C, summed in registers.
#if defined(GEARSHIFT_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_TILE_INL_H
#undef GEARSHIFT_CPU_TILE_INL_H
#else
#define GEARSHIFT_CPU_TILE_INL_H
#endif

#include <array>
#include <utility>

#include "backend/machine.hpp"
#include "interval.hpp"
#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// Three quarters of the registers hold sums. The rest hold a row of the panel and an element of A.
inline constexpr size_t kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
inline constexpr size_t kTileVectors = kRegisters == 32 ? 3 : 2;
inline constexpr size_t kTileRows = kRegisters * 3 / 4 / kTileVectors;
inline constexpr size_t kPanelColumns = kTileVectors * kLanes;

// The loop takes this many steps along the depth between two looks at its ReadAhead.
inline constexpr size_t kStepsPerRound = 4;

// Fetches a piece of B into the second level, evenly over some rounds of the loop, so that memory
// and arithmetic are both busy all the time. It reads several distant streams at once, which one
// core does faster than a single stream.
class ReadAhead {
 public:
  ReadAhead() = default;
  ReadAhead(const float* piece, size_t elements, size_t rounds)
      : next_(reinterpret_cast<const char*>(piece)),
        stream_bytes_(elements * sizeof(float) / kStreams) {
    if (rounds == 0 || stream_bytes_ == 0) return;
    fetches_per_round_ = DivideUp(stream_bytes_, rounds * kCacheLineBytes);
    step_bytes_ = DivideUp(stream_bytes_, rounds * fetches_per_round_);
  }

  HWY_INLINE void Round() {
    for (size_t fetch = 0; fetch < fetches_per_round_; ++fetch) {
      for (size_t stream = 0; stream < kStreams; ++stream) {
        __builtin_prefetch(next_ + stream * stream_bytes_, /*rw=*/0, /*locality=*/2);
      }
      next_ += step_bytes_;
    }
  }

 private:
  static constexpr size_t kStreams = 4;

  const char* next_ = nullptr;
  size_t stream_bytes_ = 0;
  size_t fetches_per_round_ = 0;
  size_t step_bytes_ = 0;
};

struct Tile {
  const float* a;
  size_t a_stride;
  const float* b;  // Rows of exactly the tile's width.
  size_t depth;
  float* sums;
  size_t sums_stride;
  bool resume;  // Adds to the sums, instead of starting from zero.
};

template <size_t kRows, size_t kVectors>
HWY_INLINE void MultiplyStep(const float* a, size_t a_stride, const float* b,
                             Floats (&sums)[kRows][kVectors]) {
  Floats weights[kVectors];
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) {
    weights[v] = LoadFloats(b + v * kLanes);
  }
#pragma GCC unroll 16
  for (size_t row = 0; row < kRows; ++row) {
    const Floats element = Splat(a[row * a_stride]);
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      sums[row][v] = hn::MulAdd(element, weights[v], sums[row][v]);
    }
  }
}

template <size_t kRows, size_t kVectors>
void MultiplyTile(const Tile& tile, ReadAhead& shared_read_ahead) {
  constexpr size_t kWidth = kVectors * kLanes;
  float* const out = tile.sums;
  const size_t out_stride = tile.sums_stride;
  Floats sums[kRows][kVectors];
#pragma GCC unroll 32
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    const float* from = out + i / kVectors * out_stride + i % kVectors * kLanes;
    sums[i / kVectors][i % kVectors] = tile.resume ? LoadFloats(from) : hn::Zero(kFloats);
  }

  ReadAhead read_ahead = shared_read_ahead;  // A copy can live in registers.
  const float* a = tile.a;
  const float* b = tile.b;
  for (const float* end = a + tile.depth / kStepsPerRound * kStepsPerRound; a != end;) {
    read_ahead.Round();
#pragma GCC unroll 16
    for (size_t step = 0; step < kStepsPerRound; ++step, ++a, b += kWidth) {
      MultiplyStep(a, tile.a_stride, b, sums);
    }
  }
#pragma GCC unroll 1
  for (const float* end = tile.a + tile.depth; a != end; ++a, b += kWidth) {
    MultiplyStep(a, tile.a_stride, b, sums);
  }
  shared_read_ahead = read_ahead;

#pragma GCC unroll 32
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    StoreFloats(sums[i / kVectors][i % kVectors],
                out + i / kVectors * out_stride + i % kVectors * kLanes);
  }
}

// Picks the loop for a tile of 1 to kTileRows rows and 1 to kTileVectors vectors.
HWY_INLINE void MultiplyTile(size_t rows, size_t vectors, const Tile& tile, ReadAhead& read_ahead) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&MultiplyTile<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
  }(std::make_index_sequence<kTileRows * kTileVectors>());
  kLoops[(rows - 1) * kTileVectors + vectors - 1](tile, read_ahead);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
