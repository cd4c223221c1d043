#include "products/narrow/stored.hpp"

#include <algorithm>
#include <cstring>

namespace gs::cpu {
namespace {

template <typename T>
T UnalignedAt(const void* data, size_t index) {
  T element;
  std::memcpy(&element, static_cast<const std::byte*>(data) + index * sizeof(T), sizeof(T));
  return element;
}

template <size_t kBits>
float SignedCodeAt(const void* data, size_t index) {
  constexpr uint32_t kSign = 1U << (kBits - 1);
  return static_cast<float>(CodeAt<kBits>(data, index) ^ kSign) - kSign;
}

float Float16At(const void* data, size_t index) {
  return WidenFloat16(UnalignedAt<uint16_t>(data, index));
}

float BFloat16At(const void* data, size_t index) {
  return std::bit_cast<float>(uint32_t{UnalignedAt<uint16_t>(data, index)} << 16);
}

template <auto kElementAt>
void ReadWith(const StoredMatrix& from, size_t row, size_t count, float* to) {
  const size_t first = from.IndexOf(row, 0);
  const auto at = [data = from.data](size_t i) { return static_cast<float>(kElementAt(data, i)); };
  if (from.column_stride == 1) {
    for (size_t i = 0; i < count; ++i) to[i] = at(first + i);
  } else if (from.column_stride == 0 && count > 0) {
    std::fill_n(to, count, at(first));
  } else {
    for (size_t i = 0; i < count; ++i) to[i] = at(first + i * from.column_stride);
  }
}

}  // namespace

void ReadRow(const StoredMatrix& from, size_t row, size_t count, float* to) {
  switch (from.type) {
    case GS_UINT2: return ReadWith<CodeAt<2>>(from, row, count, to);
    case GS_INT2: return ReadWith<SignedCodeAt<2>>(from, row, count, to);
    case kUint4: return ReadWith<CodeAt<4>>(from, row, count, to);
    case kInt4: return ReadWith<SignedCodeAt<4>>(from, row, count, to);
    case GS_UINT8: return ReadWith<UnalignedAt<uint8_t>>(from, row, count, to);
    case GS_INT8: return ReadWith<UnalignedAt<int8_t>>(from, row, count, to);
    case GS_UINT16: return ReadWith<UnalignedAt<uint16_t>>(from, row, count, to);
    case GS_INT16: return ReadWith<UnalignedAt<int16_t>>(from, row, count, to);
    case GS_INT32: return ReadWith<UnalignedAt<int32_t>>(from, row, count, to);
    case GS_FLOAT16: return ReadWith<Float16At>(from, row, count, to);
    case GS_BFLOAT16: return ReadWith<BFloat16At>(from, row, count, to);
    default: return ReadWith<UnalignedAt<float>>(from, row, count, to);
  }
}

float ReadScalar(Node node, size_t input, float fallback) {
  if (!node.HasInput(input)) return fallback;
  const gs_tensor& tensor = node.input(input);
  ReadRow({Data<const void>(tensor), tensor.type}, 0, 1, &fallback);
  return fallback;
}

}  // namespace gs::cpu
