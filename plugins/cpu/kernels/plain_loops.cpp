// The element-wise loops of integers, bools and float64, which models use for masks and indices.
#include <bit>
#include <functional>

#include "kernels/loops.hpp"
#include "kernels/map_elements.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

// All that the vector loops do not cover.
using PlainNumbers = Integers::And<double>;

// Has the sign of a.
template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return std::cmp_equal(b, -1) ? 0 : static_cast<T>(a % b);
  } else {
    if constexpr (std::is_same_v<T, float>) {
      // Up to this quotient, float64 gets each step exactly. The C library's way goes bit by bit.
      if (const double quotient = double{a} / b; std::abs(quotient) < 0x1p28 && std::isfinite(b)) {
        return std::copysign(static_cast<float>(a - static_cast<int32_t>(quotient) * double{b}), a);
      }
    }
    return std::fmod(a, b);
  }
}

// Has the sign of b.
template <typename T>
T Modulus(T a, T b) {
  const T rest = Remainder(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (rest == 0) return std::copysign(rest, b);
  }
  const bool signs_differ = rest != 0 && (rest > 0) != (b > 0);
  return signs_differ ? static_cast<T>(rest + b) : rest;
}

struct Raised {
  template <typename T, typename Exponent>
  T operator()(T base, Exponent exponent) const {
    if constexpr (std::is_integral_v<T> && std::is_integral_v<Exponent>) {
      // By squaring, since a double would round large results.
      if (std::cmp_greater_equal(exponent, 0)) {
        auto power = Wrapping(T{1});
        for (auto factor = Wrapping(base); exponent != 0; exponent /= 2, factor *= factor) {
          if (exponent % 2 != 0) power *= factor;
        }
        return static_cast<T>(power);
      }
    }
    return Convert<T>(std::pow(static_cast<double>(base), static_cast<double>(exponent)));
  }
};

TileLoop* PowerLoop(gs_type base, gs_type exponent) {
  using Bases = TypeList<float, double, int32_t, int64_t>;
  return WithType(Bases{}, base, [=]<typename T>(T) {
    return WithType(Bases::And<uint32_t, uint64_t>{}, exponent,
                    []<typename Exponent>(Exponent) { return &MapElements<Raised, T, Exponent>; });
  });
}

template <typename List, typename Function>
TileLoop* UnaryLoop(gs_type type, Function /*function*/) {
  return WithType(List{}, type, []<typename T>(T) { return &MapElements<Function, T>; });
}

template <typename List = PlainNumbers, typename Function>
TileLoop* BinaryLoop(gs_type type, Function /*function*/) {
  return WithType(List{}, type, []<typename T>(T) { return &MapElements<Function, T, T>; });
}

template <typename List = PlainNumbers, typename Function>
TileLoop* WrappingLoop(gs_type type, Function /*function*/) {
  return BinaryLoop<List>(type, []<typename T>(T a, T b) {
    return static_cast<T>(Function{}(Wrapping(a), Wrapping(b)));
  });
}

TileLoop* ClipLoop(gs_type type) {
  const auto clip = [](auto x, auto low, auto high) { return Smaller(Larger(x, low), high); };
  return WithType(PlainNumbers{}, type,
                  []<typename T>(T) { return &MapElements<decltype(clip), T, T, T>; });
}

TileLoop* WhereLoop(gs_type type) {
  const auto choose = [](uint8_t condition, auto yes, auto no) { return condition ? yes : no; };
  return WithElementBits(type, []<typename Bits>(Bits) {
    return &MapElements<decltype(choose), uint8_t, Bits, Bits>;
  });
}

// Null for an unsigned type.
TileLoop* SignedShiftRightLoop(gs_type type) {
  return BinaryLoop<TypeList<int8_t, int16_t, int32_t, int64_t>>(
      type, []<typename T>(T x, T count) {
        constexpr T kMost = std::numeric_limits<T>::digits;
        return static_cast<T>(x >> (count < 0 ? kMost : std::min(count, kMost)));
      });
}

// A sign makes no other difference to bits, so the unsigned type of each size serves both.
TileLoop* BitLoop(Operation operation, gs_type type) {
  TileLoop* const signed_shift = SignedShiftRightLoop(type);
  if (operation == Operation::kShiftRight && signed_shift != nullptr) return signed_shift;
  using Unsigned = TypeList<uint8_t, uint16_t, uint32_t, uint64_t>;
  constexpr gs_type kBySize[] = {GS_UINT8, GS_UINT16, GS_UINT32, GS_UINT64};
  type = kBySize[std::countr_zero(ElementBytes(type))];
  const auto shift = [type]<bool kLeft>(std::bool_constant<kLeft>) {
    return BinaryLoop<Unsigned>(type, []<typename T>(T x, T count) -> T {
      if (count >= std::numeric_limits<T>::digits) return 0;
      return static_cast<T>(kLeft ? Wrapping(x) << count : Wrapping(x) >> count);
    });
  };
  using enum Operation;
  switch (operation) {
    case kBitwiseNot: return UnaryLoop<Unsigned>(type, []<typename T>(T x) -> T { return ~x; });
    case kBitwiseAnd: return WrappingLoop<Unsigned>(type, std::bit_and<>{});
    case kBitwiseOr: return WrappingLoop<Unsigned>(type, std::bit_or<>{});
    case kBitwiseXor: return WrappingLoop<Unsigned>(type, std::bit_xor<>{});
    case kShiftLeft: return shift(std::true_type{});
    case kShiftRight: return shift(std::false_type{});
    default: return nullptr;
  }
}

TileLoop* BoolLoop(Operation operation) {
  const auto loop = []<typename Function>(Function) {
    return &MapElements<Function, uint8_t, uint8_t>;
  };
  using enum Operation;
  switch (operation) {
    case kNot: return MapElements<std::logical_not<>, uint8_t>;
    case kAnd: return loop(std::bit_and<bool>{});  // Unlike && and ||, these do not branch.
    case kOr: return loop(std::bit_or<bool>{});
    case kXor: return loop(std::not_equal_to<bool>{});
    case kEqual: return loop(std::equal_to<bool>{});
    default: return nullptr;
  }
}

}  // namespace

TileLoop* PlainLoop(Operation operation, gs_type first, gs_type second) {
  using enum Operation;
  if (operation == kCast) return CastLoop(first, second);
  if (operation == kWhere) return WhereLoop(second);
  if (first == GS_BOOL) return BoolLoop(operation);
  switch (operation) {
    case kAbs: return UnaryLoop<PlainNumbers>(first, AbsoluteValue{});
    case kNeg: return UnaryLoop<PlainNumbers>(first, [](auto x) { return Negated(x); });
    case kSign: return UnaryLoop<Numbers>(first, SignOf{});
    case kRelu: return UnaryLoop<PlainNumbers>(first, [](auto x) { return Larger(x, {}); });
    case kAdd: return WrappingLoop(first, std::plus<>{});
    case kSub: return WrappingLoop(first, std::minus<>{});
    case kMul: return WrappingLoop(first, std::multiplies<>{});
    case kDiv: return BinaryLoop(first, Quotient{});
    case kMod: return BinaryLoop<Numbers>(first, [](auto a, auto b) { return Modulus(a, b); });
    case kFmod: return BinaryLoop<Numbers>(first, [](auto a, auto b) { return Remainder(a, b); });
    case kPow: return PowerLoop(first, second);
    case kMax: return BinaryLoop(first, [](auto a, auto b) { return Larger(a, b); });
    case kMin: return BinaryLoop(first, [](auto a, auto b) { return Smaller(a, b); });
    case kEqual: return BinaryLoop(first, std::equal_to<>{});
    case kGreater: return BinaryLoop(first, std::greater<>{});
    case kGreaterOrEqual: return BinaryLoop(first, std::greater_equal<>{});
    case kLess: return BinaryLoop(first, std::less<>{});
    case kLessOrEqual: return BinaryLoop(first, std::less_equal<>{});
    case kClip: return ClipLoop(first);
    case kBitwiseNot:
    case kBitwiseAnd:
    case kBitwiseOr:
    case kBitwiseXor:
    case kShiftLeft:
    case kShiftRight: return BitLoop(operation, first);
    default: return RealLoop(operation, first);
  }
}

}  // namespace gs::cpu::general
