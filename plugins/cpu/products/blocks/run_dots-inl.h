// Rounds a run of activations to bytes, and takes its exact dot products with a panel's codes.
#if defined(GEARSHIFT_CPU_RUN_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_RUN_DOTS_INL_H
#undef GEARSHIFT_CPU_RUN_DOTS_INL_H
#else
#define GEARSHIFT_CPU_RUN_DOTS_INL_H
#endif

#include "products/blocks/packed_block.hpp"
#include "products/narrow/dots-inl.h"
#include "products/narrow/rounding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// Two vectors divide the sizes of most models, so that no panel is padded.
inline constexpr size_t kBlockVectors = 2;
inline constexpr size_t kBlockColumns = kBlockVectors * kLanes;
inline constexpr bool kIsNeon = HWY_ARCH_ARM_A64 != 0 && HWY_TARGET != HWY_SCALAR;

// A weight's level plus this is an unsigned byte.
constexpr int BiasOf(BlockCoding coding) {
  return coding.levels != nullptr ? -int{*std::min_element(coding.levels, coding.levels + 16)}
                                  : coding.zero;
}

constexpr int LargestBiased(BlockCoding coding) {
  return coding.levels != nullptr
             ? *std::max_element(coding.levels, coding.levels + 16) + BiasOf(coding)
             : (1 << coding.bits) - 1;
}

// A row of RoundedRows is an array of these.
template <size_t kRun>
struct RoundedRun {
  int32_t quads[kRun / 4];
  float scale;
  // With offsets, the bits of the codes' sum as a float. Otherwise, what takes the bias out again.
  int32_t correction;
};

template <size_t kRun>
void RoundRuns(BlockCoding coding, std::span<const float> row, RoundedRun<kRun>* to) {
  const int bias = BiasOf(coding);
  for (size_t first = 0; first < row.size(); first += kRun, ++to) {
    // Sizes are compared as integers, among which NaN is the largest.
    Words bits = hn::Zero(kWords);
    for (size_t i = 0; i < kRun; i += kLanes) {
      bits = hn::Max(bits, hn::BitCast(kWords, hn::Abs(LoadFloats(&row[first + i]))));
    }
    const Floats largest = hn::BitCast(kFloats, hn::MaxOfLanes(kWords, bits));
    const Floats factor = hn::Div(Splat(127), hn::Max(largest, Splat(0x1p-120f)));
    Words sums = hn::Zero(kWords);
    for (size_t i = 0; i < kRun; i += kLanes) {
      const Words codes = RoundSmall(hn::Mul(LoadFloats(&row[first + i]), factor));
      sums = hn::Add(sums, hn::ShiftRight<24>(hn::ShiftLeft<24>(codes)));
      StoreBytes(codes, reinterpret_cast<uint8_t*>(to->quads) + i, kLanes);
    }
    const int32_t sum = hn::GetLane(hn::SumOfLanes(kWords, sums));
    // Infinity has no codes, so it becomes NaN.
    to->scale = hn::GetLane(largest) * (1.0f / 127) + hn::GetLane(largest) * 0;
    to->correction =
        coding.has_offsets ? std::bit_cast<int32_t>(static_cast<float>(sum)) : -bias * sum;
  }
}

// kHasDot says that one instruction adds four products of bytes to each lane.
template <BlockType kType, bool kHasDot>
class RunDots {
 public:
  static constexpr BlockCoding kCoding = CodingOf(kType);
  using Run = RoundedRun<kCoding.run>;

  // Of the run that starts at that quad of a group. `a` has each row's run.
  template <size_t kRows, typename RunOf>
  static HWY_INLINE void Sum(const uint8_t* group, size_t first_quad, const RunOf& a,
                             Words (&dots)[kRows][kBlockVectors]) {
    constexpr bool kCorrects = !kIsSigned && kBias != 0;
    [[maybe_unused]] Words pairs[kRows][kBlockVectors];
    Unrolled<kCoding.run / 4>([&](size_t quad) GS_INLINE_LAMBDA {
      const Words weights[] = {Quad(group, first_quad + quad, 0),
                               Quad(group, first_quad + quad, 1)};
#pragma GCC unroll 8
      for (size_t row = 0; row < kRows; ++row) {
        const Words four = hn::Set(kWords, a(row).quads[quad]);
#pragma GCC unroll 2
        for (size_t v = 0; v < kBlockVectors; ++v) {
          if (quad == 0) dots[row][v] = hn::Set(kWords, kCorrects ? a(row).correction : 0);
          Add(weights[v], four, quad, pairs[row][v], dots[row][v]);
        }
      }
      // Hides that a later quad has the same words. A load is cheaper than a register for them.
      asm volatile("" : "+r"(group));
    });
  }

 private:
  static constexpr int kBias = BiasOf(kCoding);
  // AVX2 adds pairs of products in 16 bits. That many quads cannot overflow them.
  static constexpr bool kSumsPairs = HWY_TARGET == HWY_AVX2 && !kHasDot;
  static constexpr size_t kQuadsThatFit = INT16_MAX / (2 * 127 * LargestBiased(kCoding));
  static constexpr size_t kQuadsAtOnce = std::bit_floor(std::max<size_t>(kQuadsThatFit, 1));
  static constexpr bool kIsSigned = kIsNeon || (kSumsPairs && kQuadsThatFit == 0);

  static constexpr auto kLevels = [] {
    std::array<uint8_t, 16> levels{};
    for (uint8_t code = 0; code < 16; ++code) {
      levels[code] = static_cast<uint8_t>(kCoding.LevelOf(code) + (kIsSigned ? 0 : kBias));
    }
    return levels;
  }();

  // A quad's bits of one plane, moved to where they lie in a code.
  template <size_t kBits, size_t kPlace>
  static HWY_INLINE Words Field(const uint8_t* plane, size_t quad, size_t vector) {
    const Words words = hn::LoadU(kWords, reinterpret_cast<const int32_t*>(plane) +
                                              quad % kBits * kBlockColumns + vector * kLanes);
    if constexpr (kBits == 8) return words;
    const int shift = static_cast<int>(quad / kBits * kBits) - int{kPlace};
    const Words moved = shift < 0   ? hn::ShiftLeftSame(words, -shift)
                        : shift > 0 ? hn::ShiftRightSame(words, shift)
                                    : words;
    constexpr uint32_t kMask = 0x01010101U * (((1U << kBits) - 1) << kPlace);
    return hn::And(moved, hn::Set(kWords, static_cast<int32_t>(kMask)));
  }

  // Four weights' levels in each lane: signed, or with the bias.
  static HWY_INLINE Words Quad(const uint8_t* group, size_t quad, size_t vector) {
    constexpr size_t kLow = Planes<kCoding.bits>::kLowBits;
    Words codes = Field<kLow, 0>(group, quad, vector);
    if constexpr (kCoding.bits > kLow) {
      const uint8_t* high = group + kLow * sizeof(int32_t) * kBlockColumns;
      codes = hn::Or(codes, Field<kCoding.bits - kLow, kLow>(high, quad, vector));
    }
#if HWY_TARGET == HWY_SCALAR
    if constexpr (kCoding.levels != nullptr) {
      auto bytes = std::bit_cast<std::array<uint8_t, 4>>(codes.raw);
      for (uint8_t& byte : bytes) byte = kLevels[byte];
      codes.raw = std::bit_cast<int32_t>(bytes);
    }
#else
    const hn::Repartition<uint8_t, WordTag> tag;
    const auto bytes = hn::BitCast(tag, codes);
    if constexpr (kCoding.levels != nullptr) {
      codes = hn::BitCast(kWords, hn::TableLookupBytes(hn::LoadDup128(tag, kLevels.data()), bytes));
    } else if constexpr (kIsSigned) {
      codes = hn::BitCast(kWords, hn::Sub(bytes, hn::Set(tag, kBias)));
    }
#endif
    return codes;
  }

  static HWY_INLINE void Add(Words weights, Words a, [[maybe_unused]] size_t quad,
                             [[maybe_unused]] Words& pairs, Words& dots) {
#if HWY_TARGET == HWY_AVX2
    if constexpr (kSumsPairs) {
      if constexpr (kIsSigned) {  // One factor must be unsigned, so the other takes its sign.
        a.raw = _mm256_sign_epi8(a.raw, weights.raw);
        weights.raw = _mm256_abs_epi8(weights.raw);
      }
      const __m256i products = _mm256_maddubs_epi16(weights.raw, a.raw);
      __m256i sum = quad % kQuadsAtOnce == 0 ? products : _mm256_add_epi16(pairs.raw, products);
      if ((quad + 1) % kQuadsAtOnce == 0 || quad + 1 == kCoding.run / 4) {
        sum = _mm256_add_epi32(dots.raw, _mm256_madd_epi16(sum, _mm256_set1_epi16(1)));
        asm("" : "+x"(sum));  // Otherwise the compiler puts off the additions, and spills.
        dots.raw = sum;
      } else {
        asm("" : "+x"(sum));
        pairs.raw = sum;
      }
      return;
    }
#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR
    const int8x16_t x = vreinterpretq_s8_s32(weights.raw);
    const int8x16_t y = vreinterpretq_s8_s32(a.raw);
    if constexpr (kHasDot) {
      asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b"
          : "+w"(dots.raw)
          : "w"(x), "w"(y));
    } else {
      const int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(y));
      dots.raw = vpadalq_s16(dots.raw, vpaddq_s16(low, vmull_high_s8(x, y)));
    }
#endif
    if constexpr (!kIsNeon && !kSumsPairs) AddDot<8, kHasDot>(weights, a, dots);
  }
};

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
