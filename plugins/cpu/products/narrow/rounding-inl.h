// Rounds floats to bytes.
#if defined(GEARSHIFT_CPU_ROUNDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_ROUNDING_INL_H
#undef GEARSHIFT_CPU_ROUNDING_INL_H
#else
#define GEARSHIFT_CPU_ROUNDING_INL_H
#endif

#include "products/narrow/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// To the nearest, and ties to even. The sum leaves a small number in its lowest bits.
HWY_INLINE Words RoundSmall(Floats x) {
  const Floats rounder = Splat(0x1.8p23f);
  return hn::Sub(hn::BitCast(kWords, hn::Add(x, rounder)), hn::BitCast(kWords, rounder));
}

// The low byte of the first `count` lanes.
HWY_INLINE void StoreBytes(Words words, uint8_t* to, size_t count) {
  const hn::Rebind<uint8_t, FloatTag> tag;
  const auto bytes = hn::TruncateTo(tag, hn::BitCast(hn::RebindToUnsigned<FloatTag>(), words));
  if (count == kLanes) return hn::StoreU(bytes, tag, to);
  uint8_t lanes[kLanes];
  hn::StoreU(bytes, tag, lanes);
  std::memcpy(to, lanes, count % kLanes);
}

inline ValueRange FindRange(std::span<const float> values) {
  Floats lowest = hn::Zero(kFloats);
  Floats highest = lowest;
  ForEachVector(values.size(), [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats x = LoadFirst(&values[first], lanes);
    lowest = AtMost(lowest, x);
    highest = AtLeast(highest, x);
  });
  return {hn::GetLane(hn::MinOfLanes(kFloats, lowest)),
          hn::GetLane(hn::MaxOfLanes(kFloats, highest))};
}

inline void RoundToBytes(std::span<const float> values, Rounding rounding, uint8_t* to) {
  const Floats lowest = Splat(rounding.lowest - rounding.zero);
  const Floats highest = Splat(rounding.highest - rounding.zero);
  const Words zero = hn::Set(kWords, static_cast<int32_t>(rounding.zero));
  ForEachVector(values.size(), [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats x = hn::Div(LoadFirst(&values[first], lanes), Splat(rounding.scale));
    StoreBytes(hn::Add(RoundSmall(AtMost(AtLeast(lowest, x), highest)), zero), to + first, lanes);
  });
}

inline RoundedRows::BlockSummary RoundBlock(const float* values, size_t count, uint8_t* to) {
  // Sizes are compared as integers, among which NaN is the largest, so that it reaches the result.
  Words bits = hn::Zero(kWords);
  ForEachVector(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    bits = hn::Max(bits, hn::BitCast(kWords, hn::Abs(LoadFirst(values + first, lanes))));
  });
  const float largest = hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(kWords, bits)));
  constexpr float kSmallest = 0x1p-120f;  // The factor would overflow.
  const Floats factor = Splat(largest > kSmallest ? 127 / largest : 0);
  Floats sum = hn::Zero(kFloats);
  ForEachVector(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Words codes = RoundSmall(hn::Mul(LoadFirst(values + first, lanes), factor));
    sum = hn::Add(sum, hn::ConvertTo(kFloats, codes));
    StoreBytes(codes, to + first, lanes);
  });
  return {largest / 127, hn::GetLane(hn::SumOfLanes(kFloats, sum))};
}

inline void RoundRow(const WeightForm& form, const float* row, RoundedRows to) {
  const size_t size = form.block_groups * form.group_steps;
  const size_t depth = form.depth;
  auto* codes = reinterpret_cast<uint8_t*>(to.codes());
  for (size_t first = 0, block = 0; first < depth; first += size, ++block) {
    to.summaries()[block] = RoundBlock(row + first, std::min(size, depth - first), codes + first);
  }
  std::fill(codes + depth, codes + RoundUp(depth, form.group_steps), 0);
}

inline int32_t CopyRowOfBytes(const uint8_t* row, size_t length, uint8_t flip, int8_t* to) {
  uint32_t sum = 0;
  for (size_t i = 0; i < length; ++i) {
    const auto biased = static_cast<uint8_t>(row[i] ^ flip ^ 128);
    sum += biased;
    to[i] = static_cast<int8_t>(biased ^ 128);
  }
  return static_cast<int32_t>(sum - 128 * length);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
