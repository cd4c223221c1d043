// Reads weights as a model stores them: of any type, packed as in a file, and at any alignment.
#pragma once

#include <bit>
#include <cstdint>

#include "gearshift/cpp/node.hpp"
#include "gearshift/ops/types.hpp"

namespace gs::cpu {

// Places and strides count elements. A stride of zero repeats one row or column.
struct StoredMatrix {
  const void* data;
  gs_type type;
  size_t first;
  size_t row_stride;
  size_t column_stride;

  size_t IndexOf(size_t row, size_t column) const {
    return first + row * row_stride + column * column_stride;
  }
};

constexpr bool IsSignedCode(gs_type type) {
  return type == GS_INT8 || type == GS_INT4 || type == GS_INT2;
}

template <size_t kBits>
uint32_t CodeAt(const void* data, size_t index) {
  const uint32_t byte = static_cast<const uint8_t*>(data)[index * kBits / 8];
  return byte >> (index * kBits % 8) & ((1U << kBits) - 1);
}

inline float WidenFloat16(uint16_t half) {
  const uint32_t size = uint32_t{half} << 17 >> 4;
  // The product corrects the exponent's bias, of subnormal numbers too.
  const float value = size >= 31U << 23 ? std::bit_cast<float>(size | 255U << 23)
                                        : std::bit_cast<float>(size) * 0x1p112f;
  return half >> 15 != 0 ? -value : value;
}

// Converts the first `count` elements of a row.
void ReadRow(const StoredMatrix& from, size_t row, size_t count, float* to);

// The first element of an optional input.
float ReadScalar(Node node, size_t input, float fallback);

}  // namespace gs::cpu
