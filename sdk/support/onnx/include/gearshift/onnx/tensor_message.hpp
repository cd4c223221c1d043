// Reads an ONNX tensor message, whether it came from a model or from a .pb file.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "gearshift/cpp/small_types.hpp"
#include "onnx_subset.pb.h"

namespace gs::onnx {

// The type and shape, checked, with no memory.
inline gs_tensor DescribeTensor(const Tensor& message) {
  const gs_type type = message.data_type();
  Require(type != 0, "it has no element type");
  RequireSupport(ElementBytes(type) > 0, "elements of ", TypeName(type), " are not supported");
  const gs_shape shape = MakeShape(std::span(message.dims().data(), message.dims().size()));
  ByteSize(type, shape);
  return MakeTensor(type, shape, nullptr);
}

// As the file holds it.
inline void RequireByteSize(const gs_tensor& tensor, size_t found) {
  const size_t bytes = PackedByteSize(tensor.type, tensor.shape);
  Require(found == bytes, "it holds ", found, " bytes, but ", TypeName(tensor.type), tensor.shape,
          " needs ", bytes);
}

// The elements, from raw_data or from the typed field that ONNX assigns to their type. Those of
// fewer than 8 bits stay packed.
inline std::vector<std::byte> DecodeElements(const Tensor& message) {
  const gs_tensor tensor = DescribeTensor(message);
  // Narrow types sit in wider fields. On a little-endian machine, their low bytes come first.
  const auto take = [&tensor](const auto& field, size_t bytes_each) {
    const auto count = static_cast<size_t>(field.size());
    RequireByteSize(tensor, count * bytes_each);
    std::vector<std::byte> bytes(count * bytes_each);
    if (bytes_each == sizeof(*field.data()) && count > 0) {
      std::memcpy(bytes.data(), field.data(), bytes.size());
      return bytes;
    }
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(&bytes[i * bytes_each], field.data() + i, bytes_each);
    }
    return bytes;
  };
  if (message.has_raw_data()) return take(message.raw_data(), 1);
  const size_t bytes_each = ElementBytes(tensor.type);
  switch (tensor.type) {
    case GS_FLOAT32: return take(message.float_data(), bytes_each);
    case GS_FLOAT64: return take(message.double_data(), bytes_each);
    case GS_INT64: return take(message.int64_data(), bytes_each);
    case GS_UINT32:
    case GS_UINT64: return take(message.uint64_data(), bytes_each);
    default: return take(message.int32_data(), bytes_each);
  }
}

}  // namespace gs::onnx
