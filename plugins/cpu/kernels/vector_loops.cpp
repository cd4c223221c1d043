// The float32 loops of element-wise operators and reductions, once for each instruction set.
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include "kernels/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

using general::Tile;
using Mask = hn::Mask<FloatTag>;
constexpr hn::RebindToSigned<FloatTag> kInts;
constexpr hn::Rebind<uint8_t, FloatTag> kBytes;

// A vector of floats is stored as floats, and a mask as bools.
HWY_INLINE Floats LoadLanes(const float* from, size_t count) { return LoadFirst(from, count); }
HWY_INLINE void StoreLanes(Floats v, float* to, size_t count) { StoreFirst(v, to, count); }
HWY_INLINE Floats Repeat(float value) { return Splat(value); }

HWY_INLINE Mask LoadLanes(const uint8_t* from, size_t count) {
  uint8_t bytes[kLanes] = {};
  std::memcpy(bytes, from, count);
  return hn::RebindMask(kFloats,
                        hn::Gt(hn::PromoteTo(kInts, hn::LoadU(kBytes, bytes)), hn::Zero(kInts)));
}

HWY_INLINE void StoreLanes(Mask mask, uint8_t* to, size_t count) {
  uint8_t bytes[kLanes];
  const auto ones = hn::IfThenElseZero(hn::RebindMask(kInts, mask), hn::Set(kInts, 1));
  hn::StoreU(hn::DemoteTo(kBytes, ones), kBytes, bytes);
  std::memcpy(to, bytes, count);
}

HWY_INLINE Mask Repeat(uint8_t value) { return hn::FirstN(kFloats, value != 0 ? kLanes : 0); }

// One row of an operand: consecutive elements, or one element for all columns.
template <typename T>
class Source {
 public:
  HWY_INLINE Source(const Tile& tile, size_t operand, size_t row)
      : row_(tile.Row<T>(operand, row)), repeats_(tile.operands[operand].column_stride == 0) {}

  HWY_INLINE auto Load(size_t first, size_t count) const {
    return repeats_ ? Repeat(*row_) : LoadLanes(row_ + first, count);
  }

 private:
  const T* row_;
  bool repeats_;
};

template <auto kFunction, typename Out, typename... Sources>
HWY_INLINE void MapRow(Out* output, size_t columns, Sources... sources) {
  ForEachVector(columns, [&](size_t first, size_t count) GS_INLINE_LAMBDA {
    StoreLanes(kFunction(sources.Load(first, count)...), output + first, count);
  });
}

// A lone operand has the output's shape, so its tile is one row.
template <auto kFunction, typename Out = float>
void Unary(const Tile& tile) {
  const float* input = tile.Row<float>(0, 0);
  Out* output = tile.DenseRow<Out>(0);
  ForEachVector(tile.columns, [&](size_t first, size_t count) GS_INLINE_LAMBDA {
    StoreLanes(kFunction(LoadFirst(input + first, count)), output + first, count);
  });
}

template <auto kFunction, typename Out = float>
void Binary(const Tile& tile) {
  for (size_t row = 0; row < tile.rows; ++row) {
    MapRow<kFunction>(tile.DenseRow<Out>(row), tile.columns, Source<float>(tile, 0, row),
                      Source<float>(tile, 1, row));
  }
}

template <auto kFunction, typename First>
void Ternary(const Tile& tile) {
  for (size_t row = 0; row < tile.rows; ++row) {
    MapRow<kFunction>(tile.DenseRow<float>(row), tile.columns, Source<First>(tile, 0, row),
                      Source<float>(tile, 1, row), Source<float>(tile, 2, row));
  }
}

// Highway's functions hold only in a range. The C library computes the lanes outside it.
HWY_NOINLINE Floats ComputeLanes(Floats x, Mask chosen, Floats others, float (*function)(float)) {
  float lanes[kLanes];
  StoreFloats(x, lanes);
  for (float& lane : lanes) lane = function(lane);
  return hn::IfThenElse(chosen, LoadFloats(lanes), others);
}

template <auto kFast>
HWY_INLINE Floats InRange(Floats x, float low, float high, float (*exact)(float)) {
  const Mask inside = hn::And(hn::Ge(x, Splat(low)), hn::Le(x, Splat(high)));
  const Floats fast = kFast(kFloats, hn::IfThenElse(inside, x, Splat(1)));
  return hn::AllTrue(kFloats, inside) ? fast : ComputeLanes(x, hn::Not(inside), fast, exact);
}

constexpr float kLargestAngle = 39000;
HWY_INLINE Floats Sine(Floats x) {
  return InRange<hn::Sin<FloatTag, Floats>>(x, -kLargestAngle, kLargestAngle, sinf);
}
HWY_INLINE Floats Cosine(Floats x) {
  return InRange<hn::Cos<FloatTag, Floats>>(x, -kLargestAngle, kLargestAngle, cosf);
}
HWY_INLINE Floats Logarithm(Floats x) {
  using Limits = std::numeric_limits<float>;
  return InRange<hn::Log<FloatTag, Floats>>(x, Limits::min(), Limits::max(), logf);
}

HWY_INLINE Floats Tangent(Floats x) { return hn::Div(Sine(x), Cosine(x)); }
HWY_INLINE Floats Arcsine(Floats x) { return InRange<hn::Asin<FloatTag, Floats>>(x, -1, 1, asinf); }
HWY_INLINE Floats Arccosine(Floats x) {
  return InRange<hn::Acos<FloatTag, Floats>>(x, -1, 1, acosf);
}
constexpr float kLargestSquared = 1e18F;
HWY_INLINE Floats Arctangent(Floats x) {
  return InRange<hn::Atan<FloatTag, Floats>>(x, -kLargestSquared, kLargestSquared, atanf);
}
constexpr float kLargestExponent = 80;
HWY_INLINE Floats HyperbolicSine(Floats x) {
  return InRange<hn::Sinh<FloatTag, Floats>>(x, -kLargestExponent, kLargestExponent, sinhf);
}
HWY_INLINE Floats MeanOfGrowths(FloatTag /*tag*/, Floats x) {
  const Floats growth = Exp(hn::Abs(x));
  return hn::MulAdd(growth, Splat(0.5F), hn::Div(Splat(0.5F), growth));
}
HWY_INLINE Floats HyperbolicCosine(Floats x) {
  return InRange<MeanOfGrowths>(x, -kLargestExponent, kLargestExponent, coshf);
}
HWY_INLINE Floats AreaSine(Floats x) {
  return InRange<hn::Asinh<FloatTag, Floats>>(x, -kLargestSquared, kLargestSquared, asinhf);
}
HWY_INLINE Floats AreaCosine(Floats x) {
  return InRange<hn::Acosh<FloatTag, Floats>>(x, 1, kLargestSquared, acoshf);
}
HWY_INLINE Floats AreaTangent(Floats x) {
  constexpr float kBelowOne = 1 - 0x1p-24F;
  return InRange<hn::Atanh<FloatTag, Floats>>(x, -kBelowOne, kBelowOne, atanhf);
}

HWY_INLINE Floats Magnitude(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats Negative(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats Root(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats Inverse(Floats x) { return hn::Div(Splat(1), x); }
HWY_INLINE Floats RoundedDown(Floats x) { return hn::Floor(x); }
HWY_INLINE Floats RoundedUp(Floats x) { return hn::Ceil(x); }
HWY_INLINE Floats Square(Floats x) { return hn::Mul(x, x); }
HWY_INLINE Floats Cube(Floats x) { return hn::Mul(Square(x), x); }
HWY_INLINE Mask NotANumber(Floats x) { return hn::IsNaN(x); }

HWY_INLINE Floats Plus(Floats a, Floats b) { return hn::Add(a, b); }
HWY_INLINE Floats Minus(Floats a, Floats b) { return hn::Sub(a, b); }
HWY_INLINE Floats Times(Floats a, Floats b) { return hn::Mul(a, b); }
HWY_INLINE Floats Over(Floats a, Floats b) { return hn::Div(a, b); }
HWY_INLINE Floats PlusSquare(Floats a, Floats b) { return hn::MulAdd(b, b, a); }
HWY_INLINE Floats Larger(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b));
}
HWY_INLINE Floats Smaller(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b));
}
HWY_INLINE Mask Same(Floats a, Floats b) { return hn::Eq(a, b); }
HWY_INLINE Mask Above(Floats a, Floats b) { return hn::Gt(a, b); }
HWY_INLINE Mask AboveOrSame(Floats a, Floats b) { return hn::Ge(a, b); }
HWY_INLINE Mask Below(Floats a, Floats b) { return hn::Lt(a, b); }
HWY_INLINE Mask BelowOrSame(Floats a, Floats b) { return hn::Le(a, b); }

HWY_INLINE Floats Select(Mask condition, Floats yes, Floats no) {
  return hn::IfThenElse(condition, yes, no);
}
HWY_INLINE Floats Clipped(Floats x, Floats low, Floats high) {
  return Smaller(Larger(x, low), high);
}

HWY_INLINE Floats Rounded(Floats x) { return hn::Round(x); }
HWY_INLINE Floats LeakyRelu(Floats x, Floats slope) {
  return Select(Below(x, Splat(0)), Times(x, slope), x);
}
HWY_INLINE Floats Swish(Floats x, Floats alpha) { return Times(x, Sigmoid(Times(x, alpha))); }
HWY_INLINE Floats HardSigmoid(Floats x, Floats alpha, Floats beta) {
  return AtMost(Relu(hn::MulAdd(x, alpha, beta)), Splat(1));
}
HWY_INLINE Floats HardSwish(Floats x) {
  return Times(x, HardSigmoid(x, Splat(1.0f / 6), Splat(0.5f)));
}
HWY_INLINE Floats Selu(Floats x, Floats alpha, Floats gamma) {
  const Mask negative = Below(x, Splat(0));
  const Floats curve = hn::Expm1(kFloats, hn::IfThenElseZero(negative, AtLeast(x, Splat(-20))));
  return Times(gamma, Select(negative, Times(alpha, curve), x));
}
HWY_INLINE Floats Celu(Floats x, Floats alpha) {
  const Mask negative = Below(x, Splat(0));
  const Floats ratio = hn::IfThenElseZero(negative, AtLeast(Over(x, alpha), Splat(-20)));
  return Select(
      negative,
      Times(alpha, InRange<hn::Expm1<FloatTag, Floats>>(ratio, -20, kLargestExponent, expm1f)), x);
}
HWY_INLINE Floats Signum(Floats x) {
  return Select(Above(Magnitude(x), Splat(0)), hn::CopySign(Splat(1), x), x);
}
HWY_INLINE Floats Softsign(Floats x) { return Over(x, Plus(Splat(1), Magnitude(x))); }
HWY_INLINE Floats Thresholded(Floats x, Floats alpha) {
  return hn::IfThenElseZero(Above(x, alpha), x);
}
HWY_INLINE Floats Shrunk(Floats x, Floats lambda, Floats bias) {
  return Select(Below(x, Negative(lambda)), Plus(x, bias),
                hn::IfThenElseZero(Above(x, lambda), Minus(x, bias)));
}
// This form does not overflow. Log1p gets no NaN, which Relu passes on.
HWY_INLINE Floats Softplus(Floats x) {
  const Floats decay = FlushedExp(Negative(Magnitude(x)), -125);
  return Plus(Relu(x), hn::Log1p(kFloats, hn::IfThenZeroElse(NotANumber(x), decay)));
}
// tanh(softplus(x)) is n / (n + 2), with n = e^x * (e^x + 2).
HWY_INLINE Floats Mish(Floats x) {
  const Floats growth = Exp(AtMost(x, Splat(20)));
  const Floats n = Times(growth, Plus(growth, Splat(2)));
  return Times(x, Over(n, Plus(n, Splat(2))));
}

// Models raise to the powers 2 and 3, in norms and in GELU, and seldom to any other.
void Power(const Tile& tile) {
  for (size_t row = 0; row < tile.rows; ++row) {
    auto* output = tile.DenseRow<float>(row);
    const float fixed = tile.operands[1].column_stride == 0 ? *tile.Row<float>(1, row) : 0;
    if (fixed == 2) {
      MapRow<Square>(output, tile.columns, Source<float>(tile, 0, row));
    } else if (fixed == 3) {
      MapRow<Cube>(output, tile.columns, Source<float>(tile, 0, row));
    } else {
      for (size_t i = 0; i < tile.columns; ++i) {
        output[i] = std::pow(tile.At<float>(0, row, i), tile.At<float>(1, row, i));
      }
    }
  }
}

// How a reduction takes in an element, joins two totals, and joins the lanes of one.
struct Summing {
  static constexpr float kIdentity = 0;
  static HWY_INLINE Floats Step(Floats total, Floats x) { return Plus(total, x); }
  static HWY_INLINE Floats Merge(Floats a, Floats b) { return Plus(a, b); }
  static HWY_INLINE Floats OfLanes(Floats v) { return hn::SumOfLanes(kFloats, v); }
};

struct SummingMagnitudes : Summing {
  static HWY_INLINE Floats Step(Floats total, Floats x) { return Plus(total, Magnitude(x)); }
};

struct SummingSquares : Summing {
  static HWY_INLINE Floats Step(Floats total, Floats x) { return PlusSquare(total, x); }
};

struct Multiplying {
  static constexpr float kIdentity = 1;
  static HWY_INLINE Floats Step(Floats total, Floats x) { return Times(total, x); }
  static HWY_INLINE Floats Merge(Floats a, Floats b) { return Times(a, b); }
  static HWY_INLINE Floats OfLanes(Floats v) {
    float lanes[kLanes];
    StoreFloats(v, lanes);
    return Splat(std::accumulate(lanes, lanes + kLanes, 1.0F, std::multiplies()));
  }
};

template <bool kLargest>
struct Choosing {
  static constexpr float kIdentity = (kLargest ? -1 : 1) * std::numeric_limits<float>::infinity();
  static HWY_INLINE Floats Step(Floats a, Floats b) {
    return kLargest ? Larger(a, b) : Smaller(a, b);
  }
  static HWY_INLINE Floats Merge(Floats a, Floats b) { return Step(a, b); }
  static HWY_INLINE Floats OfLanes(Floats v) {
    if (!hn::AllFalse(kFloats, hn::IsNaN(v))) return Splat(std::numeric_limits<float>::quiet_NaN());
    return kLargest ? hn::MaxOfLanes(kFloats, v) : hn::MinOfLanes(kFloats, v);
  }
};

// Long rows are halved, so that a sum's rounding error grows with the logarithm of their length.
template <typename Fold>
Floats FoldIntoLanes(const float* row, size_t columns) {
  constexpr size_t kLongRow = 128 * kLanes;
  if (columns > kLongRow) {
    const size_t half = columns / 2 / kLanes * kLanes;
    return Fold::Merge(FoldIntoLanes<Fold>(row, half),
                       FoldIntoLanes<Fold>(row + half, columns - half));
  }
  const Floats identity = Splat(Fold::kIdentity);
  Floats total = identity;
  ForEachVector(columns, [&](size_t first, size_t count) GS_INLINE_LAMBDA {
    const Floats x = LoadFirst(row + first, count);
    total =
        Fold::Step(total, count == kLanes ? x : Select(hn::FirstN(kFloats, count), x, identity));
  });
  return total;
}

template <typename Fold>
void Accumulate(const Tile& tile) {
  for (size_t row = 0; row < tile.rows; ++row) {
    const float* input = tile.DenseRow<float>(row);
    auto* totals = tile.Row<float>(0, row);
    if (tile.operands[0].column_stride == 0) {
      const Floats folded = Fold::OfLanes(FoldIntoLanes<Fold>(input, tile.columns));
      *totals = hn::GetLane(Fold::Merge(Splat(*totals), folded));
      continue;
    }
    ForEachVector(tile.columns, [&](size_t first, size_t count) GS_INLINE_LAMBDA {
      StoreFirst(Fold::Step(LoadFirst(totals + first, count), LoadFirst(input + first, count)),
                 totals + first, count);
    });
  }
}

#if HWY_TARGET != HWY_SCALAR
template <typename T>
using Narrow = hn::Vec<hn::Rebind<T, FloatTag>>;

template <auto kConvert, typename From, typename To>
void Casting(const Tile& tile) {
  const From* input = tile.Row<From>(0, 0);
  To* output = tile.DenseRow<To>(0);
  ForEachVector(tile.columns, [&](size_t first, size_t count) GS_INLINE_LAMBDA {
    StoreFirst(kConvert(LoadFirst(hn::Rebind<From, FloatTag>(), input + first, count)),
               hn::Rebind<To, FloatTag>(), output + first, count);
  });
}

constexpr hn::Rebind<hwy::float16_t, FloatTag> kFloat16s;
constexpr hn::Rebind<uint16_t, FloatTag> kHalfWords;

HWY_INLINE Floats OfFloat16(Narrow<uint16_t> bits) {
  return hn::PromoteTo(kFloats, hn::BitCast(kFloat16s, bits));
}
HWY_INLINE Narrow<uint16_t> AsFloat16(Floats x) {
  return hn::BitCast(kHalfWords, hn::DemoteTo(kFloat16s, x));
}
HWY_INLINE Floats OfBfloat16(Narrow<uint16_t> bits) {
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kInts, bits)));
}
HWY_INLINE Narrow<uint16_t> AsBfloat16(Floats x) {
  const hn::RebindToUnsigned<FloatTag> tag;
  const auto bits = hn::BitCast(tag, Select(NotANumber(x), hn::CopySign(Splat(NAN), x), x));
  const auto half =
      hn::Add(hn::Set(tag, 0x7FFF), hn::And(hn::ShiftRight<16>(bits), hn::Set(tag, 1)));
  return hn::DemoteTo(kHalfWords, hn::BitCast(kInts, hn::ShiftRight<16>(hn::Add(bits, half))));
}
HWY_INLINE Floats OfInt32(Narrow<int32_t> x) { return hn::ConvertTo(kFloats, x); }
HWY_INLINE Narrow<int32_t> AsInt32(Floats x) {
  return hn::ConvertTo(kInts, hn::IfThenZeroElse(NotANumber(x), x));
}
template <typename Byte>
HWY_INLINE Floats OfByte(Narrow<Byte> x) {
  return OfInt32(hn::PromoteTo(kInts, x));
}
template <typename Byte>
HWY_INLINE Narrow<Byte> AsByte(Floats x) {
  return hn::DemoteTo(hn::Rebind<Byte, FloatTag>(), AsInt32(x));
}
HWY_INLINE Floats OfBool(Narrow<uint8_t> x) { return AtMost(OfByte<uint8_t>(x), Splat(1)); }
HWY_INLINE Mask NotZero(Floats x) { return hn::Not(Same(x, Splat(0))); }

template <typename T, auto kWiden, auto kNarrow>
general::TileLoop* EitherWay(bool widens) {
  return widens ? Casting<kWiden, T, float> : Casting<kNarrow, float, T>;
}

general::TileLoop* FloatCastLoop(gs_type other, bool widens) {
  switch (other) {
    case GS_FLOAT16: return EitherWay<uint16_t, OfFloat16, AsFloat16>(widens);
    case GS_BFLOAT16: return EitherWay<uint16_t, OfBfloat16, AsBfloat16>(widens);
    case GS_INT32: return EitherWay<int32_t, OfInt32, AsInt32>(widens);
    case GS_INT8: return EitherWay<int8_t, OfByte<int8_t>, AsByte<int8_t>>(widens);
    case GS_UINT8: return EitherWay<uint8_t, OfByte<uint8_t>, AsByte<uint8_t>>(widens);
    case GS_BOOL: return widens ? Casting<OfBool, uint8_t, float> : Unary<NotZero, uint8_t>;
    default: return nullptr;
  }
}
#else
general::TileLoop* FloatCastLoop(gs_type /*other*/, bool /*widens*/) { return nullptr; }
#endif

general::TileLoop* ElementwiseLoop(general::Operation operation) {
  using enum general::Operation;
  switch (operation) {
    case kAbs: return Unary<Magnitude>;
    case kNeg: return Unary<Negative>;
    case kRelu: return Unary<Relu>;
    case kSigmoid: return Unary<Sigmoid>;
    case kTanh: return Unary<Tanh>;
    case kErf: return Unary<Erf>;
    case kExp: return Unary<Exp>;
    case kLog: return Unary<Logarithm>;
    case kSqrt: return Unary<Root>;
    case kReciprocal: return Unary<Inverse>;
    case kSin: return Unary<Sine>;
    case kCos: return Unary<Cosine>;
    case kTan: return Unary<Tangent>;
    case kAsin: return Unary<Arcsine>;
    case kAcos: return Unary<Arccosine>;
    case kAtan: return Unary<Arctangent>;
    case kSinh: return Unary<HyperbolicSine>;
    case kCosh: return Unary<HyperbolicCosine>;
    case kAsinh: return Unary<AreaSine>;
    case kAcosh: return Unary<AreaCosine>;
    case kAtanh: return Unary<AreaTangent>;
    case kSign: return Unary<Signum>;
    case kSoftsign: return Unary<Softsign>;
    case kThresholdedRelu: return Binary<Thresholded>;
    case kCelu: return Binary<Celu>;
    case kShrink: return Ternary<Shrunk, float>;
    case kFloor: return Unary<RoundedDown>;
    case kCeil: return Unary<RoundedUp>;
    case kGelu: return Unary<Gelu>;
    case kGeluTanh: return Unary<GeluTanh>;
    case kRound: return Unary<Rounded>;
    case kHardSwish: return Unary<HardSwish>;
    case kSoftplus: return Unary<Softplus>;
    case kMish: return Unary<Mish>;
    case kLeakyRelu: return Binary<LeakyRelu>;
    case kSwish: return Binary<Swish>;
    case kSelu: return Ternary<Selu, float>;
    case kHardSigmoid: return Ternary<HardSigmoid, float>;
    case kIsNaN: return Unary<NotANumber, uint8_t>;
    case kAdd: return Binary<Plus>;
    case kSub: return Binary<Minus>;
    case kMul: return Binary<Times>;
    case kDiv: return Binary<Over>;
    case kPow: return Power;
    case kMax: return Binary<Larger>;
    case kMin: return Binary<Smaller>;
    case kEqual: return Binary<Same, uint8_t>;
    case kGreater: return Binary<Above, uint8_t>;
    case kGreaterOrEqual: return Binary<AboveOrSame, uint8_t>;
    case kLess: return Binary<Below, uint8_t>;
    case kLessOrEqual: return Binary<BelowOrSame, uint8_t>;
    case kWhere: return Ternary<Select, uint8_t>;
    case kClip: return Ternary<Clipped, float>;
    default: return nullptr;
  }
}

general::TileLoop* AccumulateLoop(general::Accumulation accumulation) {
  using enum general::Accumulation;
  switch (accumulation) {
    case kSum: return Accumulate<Summing>;
    case kSumOfMagnitudes: return Accumulate<SummingMagnitudes>;
    case kSumOfSquares: return Accumulate<SummingSquares>;
    case kProduct: return Accumulate<Multiplying>;
    case kMax: return Accumulate<Choosing<true>>;
    case kMin: return Accumulate<Choosing<false>>;
  }
  return nullptr;
}

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu::general {

TileLoop* VectorLoop(InstructionSet set, Operation operation) {
  return GS_DISPATCH(set, ElementwiseLoop)(operation);
}

TileLoop* VectorCastLoop(InstructionSet set, gs_type from, gs_type to) {
  TileLoop* loop = nullptr;
  if (from == GS_FLOAT32) loop = GS_DISPATCH(set, FloatCastLoop)(to, /*widens=*/false);
  if (to == GS_FLOAT32) loop = GS_DISPATCH(set, FloatCastLoop)(from, /*widens=*/true);
  return loop != nullptr ? loop : CastLoop(from, to);
}

TileLoop* VectorAccumulateLoop(InstructionSet set, Accumulation accumulation) {
  return GS_DISPATCH(set, AccumulateLoop)(accumulation);
}

}  // namespace gs::cpu::general
#endif
