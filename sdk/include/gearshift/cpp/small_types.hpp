// The element types of 8, 4 and 2 bits that C++ lacks. A tensor holds each element in a byte.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>

#include "gearshift/cpp/tensor.hpp"

namespace gs {

// A float with a sign, an exponent and a fraction. The last four are codes.
struct SmallFloat {
  // For any but float8e8m0.
  static constexpr SmallFloat Of(gs_type type) {
    switch (type) {
      case GS_FLOAT8E4M3FN: return {3, 7, 0x80, 0x7E, 0x7F, 0x7F};
      case GS_FLOAT8E4M3FNUZ: return {3, 8, 0x80, 0x7F, 0x80, 0x80};
      case GS_FLOAT8E5M2: return {2, 15, 0x80, 0x7B, 0x7C, 0x7E};
      case GS_FLOAT8E5M2FNUZ: return {2, 16, 0x80, 0x7F, 0x80, 0x80};
      default: return {1, 1, 0x8, 0x7, 0x7, 0x8};  // It has no NaN, which becomes minus zero.
    }
  }

  constexpr bool has_minus_zero() const { return nan != 0x80; }

  float ValueOf(uint8_t code) const {
    const int size = code & (sign - 1);
    const int exponent = size >> fraction_bits;
    const int fraction = size - ((std::max(exponent, 1) - 1) << fraction_bits);
    float value =
        std::ldexp(static_cast<float>(fraction), std::max(exponent, 1) - bias - fraction_bits);
    if (size > largest || (code == nan && !has_minus_zero())) {
      const bool is_infinite = size == overflow && overflow != nan;
      value = is_infinite ? std::numeric_limits<float>::infinity()
                          : std::numeric_limits<float>::quiet_NaN();
    }
    return (code & sign) != 0 ? -value : value;
  }

  int fraction_bits;
  int bias;
  uint8_t sign;
  uint8_t largest;
  uint8_t overflow;  // What lies beyond the largest, unless a conversion saturates.
  uint8_t nan;
};

inline float FromSmallType(gs_type type, uint8_t code) {
  const int count = 1 << BitsOf(type);
  const int low_bits = code & (count - 1);
  switch (type) {
    case GS_UINT4:
    case GS_UINT2: return static_cast<float>(low_bits);
    case GS_INT4:
    case GS_INT2: return static_cast<float>(2 * low_bits < count ? low_bits : low_bits - count);
    case GS_FLOAT8E8M0:
      return code == UINT8_MAX ? std::numeric_limits<float>::quiet_NaN()
                               : std::ldexp(1.0F, code - 127);
    default: return SmallFloat::Of(type).ValueOf(code);
  }
}

// Files pack the types of fewer than 8 bits, with the first element in a byte's lowest bits.
constexpr bool IsPackedInFiles(gs_type type) { return IsSmallType(type) && BitsOf(type) < 8; }

inline size_t PackedByteSize(gs_type type, const gs_shape& shape) {
  const size_t bytes = ByteSize(type, shape);
  return IsPackedInFiles(type) ? (bytes * BitsOf(type) + 7) / 8 : bytes;
}

inline void UnpackElements(gs_type type, const std::byte* packed, std::span<std::byte> elements) {
  const size_t bits = BitsOf(type);
  const auto mask = static_cast<std::byte>((1U << bits) - 1);
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = packed[i * bits / 8] >> (i * bits % 8) & mask;
}

}  // namespace gs
