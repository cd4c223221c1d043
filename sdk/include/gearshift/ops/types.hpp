// Sets of element types.
#pragma once

#include "gearshift/cpp/tensor.hpp"

namespace gs {

// In a packed weight these hold two elements in a byte, the first in the low half. Such a constant
// is passed as uint8, with attributes that say what it holds.
inline constexpr gs_type kUint4 = GS_UINT4;
inline constexpr gs_type kInt4 = GS_INT4;

constexpr bool IsNibble(gs_type type) { return type == kUint4 || type == kInt4; }
constexpr bool IsHalf(gs_type type) { return type == GS_FLOAT16 || type == GS_BFLOAT16; }

}  // namespace gs

namespace gs::ops {

struct TypeSet {
  uint32_t bits;
  const char* name;
};

constexpr uint32_t TypeBits(std::initializer_list<gs_type> types) {
  uint32_t bits = 0;
  for (const gs_type type : types) bits |= uint32_t{1} << type;
  return bits;
}

inline constexpr TypeSet kBooleans{TypeBits({GS_BOOL}), "bool"};
inline constexpr TypeSet kOnlyInt32{TypeBits({GS_INT32}), "int32"};
inline constexpr TypeSet kOnlyInt64{TypeBits({GS_INT64}), "int64"};
inline constexpr TypeSet kOnlyUint8{TypeBits({GS_UINT8}), "uint8"};
inline constexpr TypeSet kOnlyFloat32{TypeBits({GS_FLOAT32}), "float32"};
inline constexpr TypeSet kByteTypes{TypeBits({GS_INT8, GS_UINT8}), "int8 or uint8"};
inline constexpr TypeSet kIndexTypes{TypeBits({GS_INT32, GS_INT64}), "int32 or int64"};
inline constexpr TypeSet kFloats{TypeBits({GS_FLOAT16, GS_BFLOAT16, GS_FLOAT32, GS_FLOAT64}),
                                 "a floating-point type"};
inline constexpr TypeSet kSignedNumbers{
    kFloats.bits | kIndexTypes.bits | TypeBits({GS_INT8, GS_INT16}), "a signed numeric type"};
inline constexpr TypeSet kNumbers{
    kSignedNumbers.bits | TypeBits({GS_UINT8, GS_UINT16, GS_UINT32, GS_UINT64}), "a numeric type"};
inline constexpr TypeSet kAllTypes{kNumbers.bits | kBooleans.bits, "a numeric type or bool"};

// These are only moved, cast, quantised and dequantised.
inline constexpr TypeSet kSmallFloats{TypeBits({GS_FLOAT8E4M3FN, GS_FLOAT8E4M3FNUZ, GS_FLOAT8E5M2,
                                                GS_FLOAT8E5M2FNUZ, GS_FLOAT8E8M0, GS_FLOAT4E2M1}),
                                      "a float of 8 or 4 bits"};
inline constexpr TypeSet kSmallIntegers{TypeBits({GS_UINT4, GS_INT4, GS_UINT2, GS_INT2}),
                                        "an integer of 4 or 2 bits"};

constexpr bool Contains(const TypeSet& types, gs_type type) {
  return type >= 0 && type < 32 && (types.bits >> type & 1) != 0;
}

// The type that an attribute names. UNSUPPORTED for one that tensors cannot have here.
inline gs_type TypeNumbered(int64_t number) {
  Require(number > 0 && number <= INT32_MAX, number, " is not the number of a type");
  const auto type = static_cast<gs_type>(number);
  RequireSupport(ElementBytes(type) > 0, "tensors of ", TypeName(type), " are not supported");
  return type;
}

}  // namespace gs::ops
