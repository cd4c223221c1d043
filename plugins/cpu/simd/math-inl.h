// Elementary functions and activations on vectors. All of them pass on NaN, give at the infinities
// what their formulas do, and keep their relative accuracy near zero. The polynomials are minimax
// fits.
#if defined(GEARSHIFT_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_MATH_INL_H
#undef GEARSHIFT_CPU_MATH_INL_H
#else
#define GEARSHIFT_CPU_MATH_INL_H
#endif

#include <numbers>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// Adding this rounds a small float to an integer, and leaves that in the sum's lowest bits, biased
// as an exponent is.
inline constexpr float kRounder = 0x1.8p23f + 127;

// Coefficients run from the constant term up.
template <typename... Higher>
HWY_INLINE Floats Polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(constant));
  }
}

// 2^n, given n + kRounder with n in [-126, 127].
HWY_INLINE Floats PowerOfTwo(Floats rounded) {
  const hn::RebindToUnsigned<FloatTag> bits;
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(bits, rounded)));
}

// 2^x for x in [-125, 127], with no check of that range.
HWY_INLINE Floats BoundedExp2(Floats x) {
  const Floats rounded = hn::Add(x, Splat(kRounder));
  const Floats fraction = hn::Sub(x, hn::Sub(rounded, Splat(kRounder)));
  return hn::Mul(Polynomial(fraction, 1.0f, 0.693147004f, 0.240222469f, 0.0555071123f,
                            0.00967129413f, 0.0013269406f),
                 PowerOfTwo(rounded));
}

HWY_INLINE Floats Exp(Floats x) {
  x = AtMost(AtLeast(x, Splat(-105)), Splat(89));
  const Floats n =
      hn::Sub(hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), Splat(kRounder)), Splat(kRounder));
  // ln 2 comes in two parts, of which the first multiplies exactly.
  Floats rest = hn::NegMulAdd(n, Splat(0.693359375f), x);
  rest = hn::NegMulAdd(n, Splat(-2.12194440e-4f), rest);
  const Floats mantissa = Polynomial(rest, 1.0f, 1.0f, 0.49999994f, 0.166665211f, 0.0416682661f,
                                     0.0083686756f, 0.00138207432f);
  // 2^n comes in two factors, so that the product can overflow, or be subnormal.
  const Floats half = hn::MulAdd(n, Splat(0.5f), Splat(kRounder));
  const Floats other_half = hn::Add(hn::Sub(n, hn::Sub(half, Splat(kRounder))), Splat(kRounder));
  return hn::Mul(hn::Mul(mantissa, PowerOfTwo(half)), PowerOfTwo(other_half));
}

// e^x for x <= 0, but zero once that is below 2^lowest_power >= 2^-125. Subnormal numbers take many
// processors a hundred times as long, and a masked softmax would be full of them.
HWY_INLINE Floats FlushedExp(Floats x, float lowest_power) {
  const Floats power = hn::Mul(x, Splat(std::numbers::log2e_v<float>));
  const Floats lowest = Splat(lowest_power);
  return hn::IfThenZeroElse(hn::Lt(power, lowest), BoundedExp2(AtLeast(power, lowest)));
}

HWY_INLINE Floats Erf(Floats x) {
  const Floats size = AtMost(hn::Abs(x), Splat(4));
  const Floats near_zero =
      hn::Mul(size, Polynomial(hn::Mul(size, size), 1.12837911f, -0.376120955f, 0.112759061f,
                               -0.0264615286f, 0.00435429253f, -0.000133313632f));
  const Floats complement =
      BoundedExp2(Polynomial(size, -4.23335005e-05f, -1.62793005f, -0.917433619f, -0.151611954f,
                             0.0329038352f, -0.00460824976f, 0.000305650174f));
  return hn::CopySign(
      hn::IfThenElse(hn::Lt(size, Splat(0.75f)), near_zero, hn::Sub(Splat(1), complement)), x);
}

HWY_INLINE Floats Tanh(Floats x) {
  const Floats size = AtMost(hn::Abs(x), Splat(10));
  const Floats near_zero =
      hn::Mul(size, Polynomial(hn::Mul(size, size), 1.0f, -0.333333194f, 0.133326367f,
                               -0.0538568534f, 0.0210883394f, -0.00629571686f));
  const Floats growth = BoundedExp2(hn::Mul(size, Splat(2 * std::numbers::log2e_v<float>)));
  const Floats far = hn::Sub(Splat(1), hn::Div(Splat(2), hn::Add(growth, Splat(1))));
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, Splat(0.55f)), near_zero, far), x);
}

// Zero where the result would be subnormal.
HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats decay = FlushedExp(hn::Neg(hn::Abs(x)), -125);
  return hn::Div(hn::IfThenElse(hn::Lt(x, Splat(0)), decay, Splat(1)), hn::Add(decay, Splat(1)));
}

HWY_INLINE Floats Relu(Floats x) { return AtLeast(x, Splat(0)); }

// x * Phi(x) is relu(x) - |x| * Phi(-|x|), and the logarithm of that tail is nearly a parabola.
HWY_INLINE Floats Gelu(Floats x) {
  const Floats limit = Splat(6);                    // Beyond it, the tail is under 1e-9.
  const Floats factor = hn::Abs(AtMost(x, limit));  // Minus infinity times no tail is NaN.
  const Floats size = AtMost(factor, limit);
  const Floats tail =
      BoundedExp2(Polynomial(size, -1.0f, -1.1511277f, -0.458994895f, -0.0531386696f,
                             0.00793097913f, -0.000733901921f, 3.03995002e-05f));
  return hn::NegMulAdd(factor, hn::IfThenElseZero(hn::Lt(size, limit), tail), Relu(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Floats GeluTanh(Floats x) {
  constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return hn::Mul(x, Sigmoid(hn::Mul(x, Polynomial(hn::Mul(x, x), kSlope, kSlope * 0.044715f))));
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
