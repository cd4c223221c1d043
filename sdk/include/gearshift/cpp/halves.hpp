// 16-bit floats, which tensors hold as their bits.
#pragma once

#include <bit>
#include <cstdint>

namespace gs {

inline float FromFloat16(uint16_t bits) {
  constexpr uint32_t kExponent = 0x7C00;
  const uint32_t shifted = (bits & 0x7FFFU) << 13;
  // The product moves the exponent's bias, and turns a subnormal into a normal number.
  const uint32_t magnitude =
      (bits & kExponent) == kExponent
          ? shifted | 0x7F800000
          : std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  return std::bit_cast<float>(magnitude | (bits & 0x8000U) << 16);
}

inline float FromBfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace gs
