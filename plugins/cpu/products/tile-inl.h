// The innermost loop of the matrix product: a tile of C, summed in registers.
#if defined(GEARSHIFT_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_TILE_INL_H
#undef GEARSHIFT_CPU_TILE_INL_H
#else
#define GEARSHIFT_CPU_TILE_INL_H
#endif

#include <array>
#include <cstdint>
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

// The loop takes this many steps along the depth between two looks at what to prefetch.
inline constexpr size_t kStepsPerRound = 4;

// Fetches a piece of B into the second level, evenly over some rounds of the loop, so that memory
// and arithmetic are both busy all the time.
template <size_t kStreams>
class ReadAheadIn {
 public:
  ReadAheadIn(const float* piece, size_t elements, size_t rounds)
      : next_(reinterpret_cast<const char*>(piece)),
        stream_bytes_(elements * sizeof(float) / kStreams) {
    if (rounds == 0 || stream_bytes_ == 0) return;
    const size_t lines = DivideUp(stream_bytes_, kCacheLineBytes);
    steps_per_turn_ = DivideUp(lines, rounds);
    rounds_per_turn_ = std::max<size_t>(rounds / lines, 1);
    step_bytes_ = DivideUp(stream_bytes_, DivideUp(rounds, rounds_per_turn_) * steps_per_turn_);
    rounds_to_wait_ = 1;
  }

  HWY_INLINE void Round() {
    if (--rounds_to_wait_ != 0) return;
    rounds_to_wait_ = rounds_per_turn_;
    for (size_t step = 0; step < steps_per_turn_; ++step, next_ += step_bytes_) {
      for (size_t stream = 0; stream < kStreams; ++stream) {
        __builtin_prefetch(next_ + stream * stream_bytes_, /*rw=*/0, /*locality=*/2);
      }
    }
  }

 private:
  // Every few rounds comes a turn, in which each stream takes steps of a cache line or less.
  const char* next_ = nullptr;
  size_t stream_bytes_ = 0;
  size_t step_bytes_ = 0;
  size_t steps_per_turn_ = 0;
  size_t rounds_per_turn_ = 0;
  size_t rounds_to_wait_ = SIZE_MAX;
};

// Ice Lake reads several distant streams faster than one. Zen 3, whose pieces are smaller, reads
// one faster: by a third for 4-bit weights.
using ReadAhead = ReadAheadIn<HWY_TARGET == HWY_AVX3 ? 8 : 1>;

// Rows of C and of the addend that are about to be needed. Fetching them all at once would fill the
// core's queue of misses and stop it, so the loop takes one now and then.
class RowsAhead {
 public:
  HWY_INLINE void Add(const float* first, size_t stride, size_t rows) {
    for (size_t row = 0; row < rows; ++row) rows_[count_++] = first + row * stride;
  }

  template <size_t kWidth>
  HWY_INLINE void Round(size_t round) const {
    if (round % kRoundsPerRow != 0 || round / kRoundsPerRow >= count_) return;
    for (size_t column = 0; column < kWidth; column += kCacheLineBytes / sizeof(float)) {
      __builtin_prefetch(rows_[round / kRoundsPerRow] + column);
    }
  }

 private:
  static constexpr size_t kRoundsPerRow = 4;

  size_t count_ = 0;
  std::array<const float*, 2 * kTileRows> rows_;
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

// Stops the compiler from moving loads across this point. It emits nothing.
HWY_INLINE void KeepInOrder() { asm volatile("" ::: "memory"); }

// x86 has three forms of this instruction, which overwrite different operands. GCC mixes them in an
// unrolled loop, moves the sums between registers and then spills them, which costs AVX2 40% of its
// speed.
HWY_INLINE void AddProduct(Floats a, Floats b, Floats& sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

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
    for (size_t v = 0; v < kVectors; ++v) AddProduct(element, weights[v], sums[row][v]);
    if (HWY_ARCH_ARM) KeepInOrder();  // There GCC loads too far ahead, and spills the sums.
  }
}

// Calls visit(sum, its place in memory).
template <size_t kRows, size_t kVectors, typename Visit>
HWY_INLINE void ForEachSum(const Tile& tile, Floats (&sums)[kRows][kVectors], const Visit& visit) {
  float* place = tile.sums;
  const size_t stride = tile.sums_stride;
#pragma GCC unroll 16
  for (size_t row = 0; row < kRows; ++row, place += stride) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) visit(sums[row][v], place + v * kLanes);
  }
}

template <size_t kRows, size_t kVectors>
void MultiplyTile(const Tile& tile, const RowsAhead& rows_ahead, ReadAhead& shared_read_ahead) {
  constexpr size_t kWidth = kVectors * kLanes;
  Floats sums[kRows][kVectors];
  ForEachSum(tile, sums, [resume = tile.resume](Floats& sum, const float* place) GS_INLINE_LAMBDA {
    sum = resume ? LoadFloats(place) : hn::Zero(kFloats);
  });

  ReadAhead read_ahead = shared_read_ahead;  // A copy can live in registers.
  const size_t a_stride = tile.a_stride;
  const float* a = tile.a;
  const float* b = tile.b;
  for (size_t round = 0, rounds = tile.depth / kStepsPerRound; round < rounds; ++round) {
    read_ahead.Round();
    rows_ahead.Round<kWidth>(round);
#pragma GCC unroll 16
    for (size_t step = 0; step < kStepsPerRound; ++step, ++a, b += kWidth) {
      MultiplyStep(a, a_stride, b, sums);
    }
  }
#pragma GCC unroll 1
  for (const float* end = tile.a + tile.depth; a != end; ++a, b += kWidth) {
    MultiplyStep(a, a_stride, b, sums);
  }
  shared_read_ahead = read_ahead;

  KeepInOrder();  // Otherwise the sums' addresses are kept, in registers that the loop needs.
  ForEachSum(tile, sums,
             [](Floats sum, float* place) GS_INLINE_LAMBDA { StoreFloats(sum, place); });
}

// Picks the loop for a tile of 1 to kTileRows rows and 1 to kTileVectors vectors.
HWY_INLINE void MultiplyTile(size_t rows, size_t vectors, const Tile& tile,
                             const RowsAhead& rows_ahead, ReadAhead& read_ahead) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&MultiplyTile<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
  }(std::make_index_sequence<kTileRows * kTileVectors>());
  kLoops[(rows - 1) * kTileVectors + vectors - 1](tile, rows_ahead, read_ahead);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
