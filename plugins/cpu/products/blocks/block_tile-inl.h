// The product of some rounded rows with one panel of packed blocks. Codes are unpacked in
// registers, and each run's exact sums are scaled and added to the tile's.
#if defined(GEARSHIFT_CPU_BLOCK_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_BLOCK_TILE_INL_H
#undef GEARSHIFT_CPU_BLOCK_TILE_INL_H
#else
#define GEARSHIFT_CPU_BLOCK_TILE_INL_H
#endif

#include "products/blocks/run_dots-inl.h"
#include "products/narrow/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// The scales of one block of a panel.
template <BlockType kType>
class RunScales {
 public:
  HWY_INLINE explicit RunScales(const uint8_t* block) : block_(block) {
    if constexpr (kNumbers > 0) {
      numbers_ = Planes<Packed::kCoding.factor_bits>::template Split<kNumbers>(
          block + Packed::kFactorsAt * kBlockColumns);
    }
  }

  HWY_INLINE Floats Step(size_t run, size_t vector) const {
    const uint16_t* halves = HalvesAt(0, vector);
    return Times(kType == BlockType::kMxfp4 ? WidenBFloat16s(halves) : WidenFloat16s(halves), run,
                 vector);
  }

  HWY_INLINE Floats Offset(size_t run, size_t vector) const {
    return Times(WidenFloat16s(HalvesAt(Packed::kBaseAt, vector)), Packed::kRuns + run, vector);
  }

 private:
  using Packed = PackedBlock<kType>;
  static constexpr size_t kNumbers = Packed::kFactorCount * kBlockColumns;

  HWY_INLINE const uint16_t* HalvesAt(size_t offset, size_t vector) const {
    return reinterpret_cast<const uint16_t*>(block_ + offset * kBlockColumns) + vector * kLanes;
  }

  HWY_INLINE Floats Times(Floats x, size_t number, size_t vector) const {
    if constexpr (kNumbers == 0) return x;
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, FloatTag>(),
                                 numbers_.data() + number * kBlockColumns + vector * kLanes);
    const Words numbers =
        hn::Sub(hn::PromoteTo(kWords, bytes), hn::Set(kWords, Packed::kFactorZero));
    return hn::Mul(x, hn::ConvertTo(kFloats, numbers));
  }

  const uint8_t* block_;
  std::array<uint8_t, kNumbers> numbers_;
};

struct BlockTile {
  const uint8_t* panel;
  size_t depth;
  const int8_t* a;
  size_t a_stride;
  float* sums;  // Rows of kBlockColumns. They stay in memory, which leaves the registers to dots.
};

template <BlockType kType, size_t kRows, typename RunOf>
HWY_INLINE void AddScaledRun(const Words (&dots)[kRows][kBlockVectors],
                             const RunScales<kType>& scales, size_t run, const RunOf& a,
                             float* sums) {
  constexpr bool kHasOffsets = CodingOf(kType).has_offsets;
#pragma GCC unroll 2
  for (size_t v = 0; v < kBlockVectors; ++v) {
    const Floats step = scales.Step(run, v);
    Floats offset = step;
    if constexpr (kHasOffsets) offset = scales.Offset(run, v);
#pragma GCC unroll 8
    for (size_t row = 0; row < kRows; ++row) {
      Floats term = hn::Mul(hn::ConvertTo(kFloats, dots[row][v]), step);
      if constexpr (kHasOffsets) {
        term = hn::NegMulAdd(offset, Splat(std::bit_cast<float>(a(row).correction)), term);
      }
      float* sum = sums + row * kBlockColumns + v * kLanes;
      StoreFloats(hn::MulAdd(term, Splat(a(row).scale), LoadFloats(sum)), sum);
    }
  }
}

template <BlockType kType, bool kHasDot, size_t kRows>
void MultiplyBlockTile(const BlockTile& shared_tile, ReadAheadIn<1>& shared_read_ahead) {
  using Packed = PackedBlock<kType>;
  using Dots = RunDots<kType, kHasDot>;
  constexpr size_t kRunsInGroup = kGroupCodes / Packed::kCoding.run;
  BlockTile tile = shared_tile;  // Copies can live in registers.
  ReadAheadIn<1> read_ahead = shared_read_ahead;
  const auto a = [&](size_t row) GS_INLINE_LAMBDA -> const typename Dots::Run& {
    return *reinterpret_cast<const typename Dots::Run*>(tile.a + row * tile.a_stride);
  };
  Unrolled<kRows * kBlockVectors>(
      [&](size_t i) GS_INLINE_LAMBDA { StoreFloats(hn::Zero(kFloats), tile.sums + i * kLanes); });
  for (size_t step = 0; step < tile.depth; step += Packed::kWeights) {
    const RunScales<kType> scales(tile.panel);
    tile.panel += Packed::kCodesAt * kBlockColumns;
#pragma GCC unroll 1
    for (size_t group = 0; group < Packed::kGroups; ++group) {
      read_ahead.Round();
      Unrolled<kRunsInGroup>([&](size_t run) GS_INLINE_LAMBDA {
        Words dots[kRows][kBlockVectors];
        Dots::Sum(tile.panel, run * Packed::kCoding.run / 4, a, dots);
        AddScaledRun(dots, scales, group * kRunsInGroup + run, a, tile.sums);
        tile.a += sizeof(typename Dots::Run);
      });
      tile.panel += Packed::kGroupBytes * kBlockColumns;
    }
  }
  shared_read_ahead = read_ahead;
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
