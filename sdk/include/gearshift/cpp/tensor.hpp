// Element types, shapes and typed access to tensors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "gearshift/cpp/error.hpp"
#include "gearshift/tensor.h"

// These sit beside the C struct, where argument-dependent lookup finds them.
inline const int64_t* begin(const gs_shape& shape) { return shape.sizes; }
inline const int64_t* end(const gs_shape& shape) { return shape.sizes + shape.rank; }

inline bool operator==(const gs_shape& a, const gs_shape& b) {
  if (a.rank != b.rank) return false;
  for (size_t axis = 0; axis < a.rank; ++axis) {
    if (a.sizes[axis] != b.sizes[axis]) return false;
  }
  return true;
}

// Writes [2,?,8].
inline void AppendTo(std::string& text, const gs_shape& shape) {
  text += '[';
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    if (axis > 0) text += ',';
    text += shape.sizes[axis] < 0 ? "?" : std::to_string(shape.sizes[axis]);
  }
  text += ']';
}

namespace gs {

// The floats of 8 and 4 bits, and the integers of 4 and 2. small_types.hpp gives their values.
constexpr bool IsSmallType(gs_type type) { return type >= GS_FLOAT8E4M3FN && type <= GS_INT2; }

// 0 for a type that Gearshift does not know.
constexpr size_t ElementBytes(gs_type type) {
  switch (type) {
    case GS_BOOL:
    case GS_INT8:
    case GS_UINT8: return 1;
    case GS_INT16:
    case GS_UINT16:
    case GS_FLOAT16:
    case GS_BFLOAT16: return 2;
    case GS_INT32:
    case GS_UINT32:
    case GS_FLOAT32: return 4;
    case GS_INT64:
    case GS_UINT64:
    case GS_FLOAT64: return 8;
    default: return IsSmallType(type) ? 1 : 0;
  }
}

// The bits of an element in a file or a packed weight, where a byte may hold two or four.
constexpr size_t BitsOf(gs_type type) {
  if (type == GS_UINT4 || type == GS_INT4 || type == GS_FLOAT4E2M1) return 4;
  return type == GS_UINT2 || type == GS_INT2 ? 2 : 8 * ElementBytes(type);
}

// Covers the ONNX types that Gearshift refuses, so that it can refuse them by name.
constexpr const char* TypeName(gs_type type) {
  constexpr const char* kNames[] = {
      "undefined",      "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  return type >= 0 && type < std::ssize(kNames) ? kNames[type] : "an unknown type";
}

template <typename T>
inline constexpr gs_type kTypeOf = 0;
template <>
inline constexpr gs_type kTypeOf<float> = GS_FLOAT32;
template <>
inline constexpr gs_type kTypeOf<double> = GS_FLOAT64;
template <>
inline constexpr gs_type kTypeOf<bool> = GS_BOOL;
template <>
inline constexpr gs_type kTypeOf<int8_t> = GS_INT8;
template <>
inline constexpr gs_type kTypeOf<int16_t> = GS_INT16;
template <>
inline constexpr gs_type kTypeOf<int32_t> = GS_INT32;
template <>
inline constexpr gs_type kTypeOf<int64_t> = GS_INT64;
template <>
inline constexpr gs_type kTypeOf<uint8_t> = GS_UINT8;
template <>
inline constexpr gs_type kTypeOf<uint16_t> = GS_UINT16;
template <>
inline constexpr gs_type kTypeOf<uint32_t> = GS_UINT32;
template <>
inline constexpr gs_type kTypeOf<uint64_t> = GS_UINT64;

inline void Append(gs_shape& shape, int64_t size) {
  RequireSupport(shape.rank < GS_MAX_RANK, "a tensor may have at most ", GS_MAX_RANK, " axes");
  shape.sizes[shape.rank++] = size;
}

inline gs_shape MakeShape(std::span<const int64_t> sizes) {
  gs_shape shape{};
  for (const int64_t size : sizes) Append(shape, size);
  return shape;
}

inline gs_shape MakeShape(std::initializer_list<int64_t> sizes) {
  return MakeShape(std::span(sizes.begin(), sizes.size()));
}

inline bool IsStatic(const gs_shape& shape) {
  return std::all_of(begin(shape), end(shape), [](int64_t size) { return size >= 0; });
}

// The product of the sizes from first up to last. The shape is static and has passed ByteSize.
inline size_t ElementCount(const gs_shape& shape, size_t first = 0, size_t last = GS_MAX_RANK) {
  size_t count = 1;
  for (size_t axis = first; axis < std::min(last, shape.rank); ++axis) {
    count *= static_cast<size_t>(shape.sizes[axis]);
  }
  return count;
}

// More than any address space holds, and so far below overflow that sums of sizes are safe.
inline constexpr size_t kMaxTensorBytes = size_t{1} << 46;

// Refuses a negative size, and a tensor that would pass kMaxTensorBytes but for an empty axis.
inline size_t ByteSize(gs_type type, const gs_shape& shape) {
  size_t bytes = ElementBytes(type);
  bool empty = false;
  for (const int64_t size : shape) {
    Require(size >= 0, "a size of ", size, " is negative");
    empty = empty || size == 0;
    const bool overflows = __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes);
    Require(!overflows && bytes <= kMaxTensorBytes, "shape ", shape, " is too large");
  }
  return empty ? 0 : bytes;
}

inline size_t ByteSize(const gs_tensor& tensor) { return ByteSize(tensor.type, tensor.shape); }

// A tensor over host memory that the caller keeps.
inline gs_tensor MakeTensor(gs_type type, const gs_shape& shape, const void* data) {
  return {type, 0, shape, {const_cast<void*>(data), 0}};
}

template <typename T>
T* Data(const gs_tensor& tensor) {
  return static_cast<T*>(gs_memory_address(tensor.memory));
}

template <typename T>
std::span<T> Elements(const gs_tensor& tensor) {
  return {Data<T>(tensor), ElementCount(tensor.shape)};
}

}  // namespace gs
