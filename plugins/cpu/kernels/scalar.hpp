// Arithmetic on single elements, defined for every value, and the choice of a C++ type at run time.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <utility>

#include "gearshift/cpp/node.hpp"

namespace gs::cpu::general {

template <typename... Types>
struct TypeList {
  template <typename... More>
  using And = TypeList<Types..., More...>;
};

using Integers = TypeList<int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t>;
using Reals = TypeList<float, double>;
using Numbers = Integers::And<float, double>;

// Returns visit(T{}) for the T of the list that is this type, or an empty result if none is.
template <typename First, typename... Others, typename Visitor>
auto WithType(TypeList<First, Others...> /*list*/, gs_type type, const Visitor& visit) {
  using Result = decltype(visit(First{}));
  if (type == kTypeOf<First>) return visit(First{});
  if constexpr (sizeof...(Others) > 0) {
    return WithType(TypeList<Others...>{}, type, visit);
  } else {
    return Result();
  }
}

// Declines a node unless its first input has one of these types.
template <typename... Types>
void RequireKernelType(TypeList<Types...> /*list*/, Node node) {
  const gs_type type = node.input(0).type;
  RequireSupport(((type == kTypeOf<Types>) || ...), "the CPU has no ", node.op(), " of ",
                 TypeName(type));
}

// An element of any type, for loops that only move it. It needs no alignment.
template <size_t kBytes>
using ElementBits = std::array<std::byte, kBytes>;

// Returns visit(ElementBits<N>{}) for the size of this type.
template <typename Visitor>
auto WithElementBits(gs_type type, const Visitor& visit) {
  switch (ElementBytes(type)) {
    case 1: return visit(ElementBits<1>{});
    case 2: return visit(ElementBits<2>{});
    case 4: return visit(ElementBits<4>{});
    case 8: return visit(ElementBits<8>{});
    default: Fail(GS_UNSUPPORTED, "tensors of ", TypeName(type), " are not supported");
  }
}

// An integer as an unsigned one that is not promoted, so that overflow wraps around.
template <typename T>
constexpr auto Wrapping(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return static_cast<std::make_unsigned_t<decltype(+value)>>(+value);
  }
}

template <typename T>
bool IsNan(T value) {
  return std::is_floating_point_v<T> && std::isnan(value);
}

// These two pass on a NaN in either place.
template <typename T>
T Larger(T a, T b) {
  return a < b || IsNan(b) ? b : a;
}

template <typename T>
T Smaller(T a, T b) {
  return b < a || IsNan(b) ? b : a;
}

template <typename T>
T Negated(T x) {
  return static_cast<T>(-Wrapping(x));
}

struct AbsoluteValue {
  template <typename T>
  T operator()(T x) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::abs(x);
    } else {
      return std::cmp_less(x, 0) ? Negated(x) : x;
    }
  }
};

struct SignOf {
  template <typename T>
  T operator()(T x) const {
    if (x == 0 || IsNan(x)) return x;
    return static_cast<T>(x > 0 ? 1 : -1);
  }
};

// The kernel has made sure that no integer divisor is 0. Dividing the lowest by -1 would trap.
struct Quotient {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_same_v<T, int32_t>) {
      // Vectors divide only floats, and in float64 the whole part is exact.
      const bool overflows = (a == std::numeric_limits<T>::lowest()) & (b == -1);
      return static_cast<T>(static_cast<double>(a) / (b + 2 * overflows));
    } else if constexpr (std::is_integral_v<T>) {
      return std::cmp_equal(b, -1) ? Negated(a) : static_cast<T>(a / b);
    } else {
      return a / b;
    }
  }
};

// As static_cast, but a float beyond an integer's range gives the nearest end, and NaN gives 0.
template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::lowest())) return Limits::lowest();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

}  // namespace gs::cpu::general
