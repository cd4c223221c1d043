// The loops of code_loops.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantisation/code_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <numeric>

#include "gearshift/cpp/small_types.hpp"
#include "kernels/quantisation/code_loops.hpp"
#include "products/narrow/rounding-inl.h"
#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Words SplatWord(int32_t value) { return hn::Set(kWords, value); }

int32_t CodeCount(gs_type type) { return 1 << std::min<size_t>(BitsOf(type), 16); }

template <typename T>
HWY_INLINE Floats LoadCodes(const void* codes, size_t first, size_t count) {
  const auto loaded =
      LoadFirst(hn::Rebind<T, FloatTag>(), static_cast<const T*>(codes) + first, count);
  if constexpr (std::is_same_v<T, float>) {
    return loaded;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return hn::ConvertTo(kFloats, loaded);
  } else {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kWords, loaded));
  }
}

HWY_INLINE void StorePairs(Words words, uint16_t* to, size_t count) {
  const hn::Rebind<uint16_t, FloatTag> tag;
  StoreFirst(hn::TruncateTo(tag, hn::BitCast(hn::RebindToUnsigned<FloatTag>(), words)), tag, to,
             count);
}

// Calls body(first, lanes, scales, zeros).
template <typename Body>
HWY_INLINE void ForEachScaledVector(size_t count, RunScaling scaling, const Body& body) {
  if (scaling.is_uniform) {
    const Floats scales = Splat(*scaling.scales);
    const Floats zeros = Splat(*scaling.zeros);
    return ForEachVector(count, [&](size_t first, size_t lanes)
                                    GS_INLINE_LAMBDA { body(first, lanes, scales, zeros); });
  }
  ForEachVector(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    body(first, lanes, LoadFirst(scaling.scales + first, lanes),
         LoadFirst(scaling.zeros + first, lanes));
  });
}

template <typename T>
void DequantiseFrom(const void* codes, RunScaling scaling, std::span<float> y) {
  ForEachScaledVector(
      y.size(), scaling,
      [=](size_t first, size_t lanes, Floats scales, Floats zeros) GS_INLINE_LAMBDA {
        StoreFirst(hn::Mul(hn::Sub(LoadCodes<T>(codes, first, lanes), zeros), scales), &y[first],
                   lanes);
      });
}

void DequantiseRun(const void* codes, gs_type type, RunScaling scaling, std::span<float> y) {
  switch (type) {
    case GS_UINT8: return DequantiseFrom<uint8_t>(codes, scaling, y);
    case GS_INT8: return DequantiseFrom<int8_t>(codes, scaling, y);
    case GS_UINT16: return DequantiseFrom<uint16_t>(codes, scaling, y);
    case GS_INT16: return DequantiseFrom<int16_t>(codes, scaling, y);
    case GS_INT32: return DequantiseFrom<int32_t>(codes, scaling, y);
    default: return DequantiseFrom<float>(codes, scaling, y);
  }
}

struct CodeRange {
  HWY_INLINE explicit CodeRange(gs_type type) {
    const auto count = static_cast<float>(CodeCount(type));
    const bool is_signed = IsSignedCode(type) || type == GS_INT16;
    lowest = Splat(is_signed ? -count / 2 : 0);
    highest = hn::Add(lowest, Splat(count - 1));
  }

  // The zero point comes after the rounding, or it would move the ties.
  HWY_INLINE Words Round(Floats x, Floats zeros) const {
    const Floats bounded = AtMost(AtLeast(hn::Sub(lowest, zeros), x), hn::Sub(highest, zeros));
    return hn::Add(RoundSmall(bounded), hn::ConvertTo(kWords, zeros));
  }

  Floats lowest;
  Floats highest;
};

void QuantiseRun(std::span<const float> x, RunScaling scaling, gs_type type, void* codes) {
  const CodeRange range(type);
  const bool is_wide = BitsOf(type) > 8;
  const Words mask = SplatWord(CodeCount(type) - 1);
  ForEachScaledVector(
      x.size(), scaling,
      [=](size_t first, size_t lanes, Floats scales, Floats zeros) GS_INLINE_LAMBDA {
        const Words rounded = range.Round(hn::Div(LoadFirst(&x[first], lanes), scales), zeros);
        if (is_wide) return StorePairs(rounded, static_cast<uint16_t*>(codes) + first, lanes);
        StoreBytes(hn::And(rounded, mask), static_cast<uint8_t*>(codes) + first, lanes);
      });
}

// To the nearest, and ties to even.
HWY_INLINE Words SmallFloatCodes(Floats x, const SmallFloat& format, bool saturates) {
  const int dropped = 23 - format.fraction_bits;
  const Words size = hn::BitCast(kWords, hn::Abs(x));
  const Words half = hn::Add(SplatWord((1 << (dropped - 1)) - 1),
                             hn::And(hn::ShiftRightSame(size, dropped), SplatWord(1)));
  const Words normal = hn::Sub(hn::ShiftRightSame(hn::Add(size, half), dropped),
                               SplatWord((127 - format.bias) << format.fraction_bits));
  // The last bit of a sum with this number is worth one subnormal step.
  const Words rounder = SplatWord((128 - format.bias + dropped) << 23);
  const Words subnormal =
      hn::Sub(hn::BitCast(kWords, hn::Add(hn::Abs(x), hn::BitCast(kFloats, rounder))), rounder);
  Words codes =
      hn::IfThenElse(hn::Lt(size, SplatWord((128 - format.bias) << 23)), subnormal, normal);
  codes = hn::IfThenElse(hn::Gt(codes, SplatWord(format.largest)),
                         SplatWord(saturates ? format.largest : format.overflow), codes);
  codes = hn::IfThenElse(hn::Gt(size, SplatWord(0x7F800000)), SplatWord(format.nan), codes);
  const Words sign = hn::And(hn::BroadcastSignBit(hn::BitCast(kWords, x)), SplatWord(format.sign));
  const auto keeps_sign = hn::Gt(codes, SplatWord(format.has_minus_zero() ? -1 : 0));
  return hn::Or(codes, hn::IfThenElseZero(keeps_sign, sign));
}

void QuantiseToFloats(std::span<const float> x, RunScaling scaling, gs_type type, bool saturates,
                      uint8_t* codes) {
  const SmallFloat format = SmallFloat::Of(type);
  ForEachScaledVector(
      x.size(), scaling,
      [=](size_t first, size_t lanes, Floats scales, Floats zeros) GS_INLINE_LAMBDA {
        // A sum with a zero point of 0 would lose the sign of minus zero.
        const Floats scaled =
            hn::Sub(hn::Div(LoadFirst(&x[first], lanes), scales), hn::Sub(Splat(0), zeros));
        StoreBytes(SmallFloatCodes(scaled, format, saturates), codes + first, lanes);
      });
}

void WrapRun(std::span<const float> x, gs_type type, uint8_t* codes) {
  const Words mask = SplatWord(CodeCount(type) - 1);
  ForEachVector(x.size(), [=](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    Floats value = LoadFirst(&x[first], lanes);
    value = hn::IfThenElseZero(hn::Lt(hn::Abs(value), Splat(0x1p30F)), value);
    const Floats nearly_half = hn::CopySign(Splat(0x1.fffffep-2F), value);
    StoreBytes(hn::And(hn::ConvertTo(kWords, hn::Add(value, nearly_half)), mask), codes + first,
               lanes);
  });
}

// function(a, b) takes the codes as floats, and gives the result's in units of its scale.
template <typename Byte, typename Function>
HWY_INLINE void MapBytesOf(ByteRows rows, float zero, const Function& function) {
  const CodeRange range(kTypeOf<Byte>);
  const auto repeated = [](const ByteRows::Operand& operand) GS_INLINE_LAMBDA {
    return Splat(operand.repeats ? static_cast<float>(*static_cast<const Byte*>(operand.data)) : 0);
  };
  const Floats lone_a = repeated(rows.a);
  const Floats lone_b = repeated(rows.b);
  ForEachVector(rows.count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats a = rows.a.repeats ? lone_a : LoadCodes<Byte>(rows.a.data, first, lanes);
    const Floats b = rows.b.repeats ? lone_b : LoadCodes<Byte>(rows.b.data, first, lanes);
    StoreBytes(range.Round(function(a, b), Splat(zero)), rows.y + first, lanes);
  });
}

template <typename Function>
HWY_INLINE void MapBytes(const ByteRows& rows, float zero, const Function& function) {
  if (rows.is_signed) return MapBytesOf<int8_t>(rows, zero, function);
  MapBytesOf<uint8_t>(rows, zero, function);
}

// These two add the zero point before they round, as ONNX Runtime does.
void AddBytes(const ByteRows& rows) {
  const float a_ratio = rows.a.scaling.scale / rows.result.scale;
  const float b_ratio = rows.b.scaling.scale / rows.result.scale;
  const float offset =
      rows.result.zero - (a_ratio * rows.a.scaling.zero + b_ratio * rows.b.scaling.zero);
  MapBytes(rows, 0, [=](Floats a, Floats b) GS_INLINE_LAMBDA {
    return hn::MulAdd(a, Splat(a_ratio), hn::MulAdd(b, Splat(b_ratio), Splat(offset)));
  });
}

void MultiplyBytes(const ByteRows& rows) {
  const float ratio = rows.a.scaling.scale * rows.b.scaling.scale / rows.result.scale;
  MapBytes(rows, 0, [rows, ratio](Floats a, Floats b) GS_INLINE_LAMBDA {
    const Floats product =
        hn::Mul(hn::Sub(a, Splat(rows.a.scaling.zero)), hn::Sub(b, Splat(rows.b.scaling.zero)));
    return hn::Add(hn::Mul(product, Splat(ratio)), Splat(rows.result.zero));
  });
}

using ByteTable = std::array<uint8_t, 256>;

// A shuffle looks up sixteen entries, so the high half of each byte chooses among sixteen shuffles.
void LookUpBytes(const ByteTable& table, std::span<const uint8_t> x, uint8_t* y) {
  size_t first = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint8_t> tag;
  for (; first + hn::Lanes(tag) <= x.size(); first += hn::Lanes(tag)) {
    const auto codes = hn::LoadU(tag, &x[first]);
    const auto low = hn::And(codes, hn::Set(tag, 15));
    const auto high = hn::Xor(codes, low);
    auto found = hn::Zero(tag);
    Unrolled<16>([&](size_t row) GS_INLINE_LAMBDA {
      found =
          hn::IfThenElse(hn::Eq(high, hn::Set(tag, static_cast<uint8_t>(16 * row))),
                         hn::TableLookupBytes(hn::LoadDup128(tag, &table[16 * row]), low), found);
    });
    hn::StoreU(found, tag, y + first);
  }
#endif
  for (; first < x.size(); ++first) y[first] = table[x[first]];
}

template <typename Function>
HWY_INLINE void ActivateBytes(const ByteRows& rows, const Function& function) {
  HWY_ALIGN ByteTable table;
  std::iota(table.begin(), table.end(), 0);
  ByteRows every_byte = rows;
  every_byte.a = every_byte.b = {table.data(), false, rows.a.scaling};
  every_byte.y = table.data();
  every_byte.count = table.size();
  MapBytes(every_byte, rows.result.zero, [&](Floats a, Floats /*b*/) GS_INLINE_LAMBDA {
    const Floats x = hn::Mul(hn::Sub(a, Splat(rows.a.scaling.zero)), Splat(rows.a.scaling.scale));
    return hn::Div(function(x), Splat(rows.result.scale));
  });
  LookUpBytes(table, {static_cast<const uint8_t*>(rows.a.data), rows.count}, rows.y);
}

void SigmoidOfBytes(const ByteRows& rows) {
  ActivateBytes(rows, [](Floats x) GS_INLINE_LAMBDA { return Sigmoid(x); });
}

void LeakyReluOfBytes(const ByteRows& rows) {
  ActivateBytes(rows, [alpha = rows.alpha](Floats x) GS_INLINE_LAMBDA {
    return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(x, Splat(alpha)), x);
  });
}

constexpr CodeLoops kCodeLoops = {DequantiseRun, QuantiseRun,   QuantiseToFloats, WrapRun,
                                  AddBytes,      MultiplyBytes, SigmoidOfBytes,   LeakyReluOfBytes};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const CodeLoops& CodeLoopsFor(InstructionSet set) { return *GS_DISPATCH(set, kCodeLoops); }

}  // namespace gs::cpu
#endif
