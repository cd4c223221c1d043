// The checks and the arithmetic on sizes that shape functions share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "gearshift/cpp/node.hpp"
#include "gearshift/cpp/shape_rules.hpp"

namespace gs::lowering {

inline constexpr size_t kAnyNumber = SIZE_MAX;

// The first `required` inputs and the first output must be present; the others may be omitted.
void RequireArity(Node node, size_t required, size_t optional = 0, size_t max_outputs = 1);

// One or more inputs, none of them omitted, and one output.
void RequireVariadic(Node node);

// ONNX Runtime adds attributes to its operators without a new version, and they change results. So
// each operator of com.microsoft names those that it has dealt with.
void RequireKnownAttributes(Node node, std::initializer_list<std::string_view> names);

inline bool IsMicrosoft(Node node) {
  return node.get()->domain == std::string_view("com.microsoft");
}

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
inline constexpr TypeSet kIndices{TypeBits({GS_INT32, GS_INT64}), "int32 or int64"};
inline constexpr TypeSet kFloats{TypeBits({GS_FLOAT16, GS_BFLOAT16, GS_FLOAT32, GS_FLOAT64}),
                                 "a floating-point type"};
inline constexpr TypeSet kSignedNumbers{
    kFloats.bits | kIndices.bits | TypeBits({GS_INT8, GS_INT16}), "a signed numeric type"};
inline constexpr TypeSet kNumbers{
    kSignedNumbers.bits | TypeBits({GS_UINT8, GS_UINT16, GS_UINT32, GS_UINT64}), "a numeric type"};
inline constexpr TypeSet kAllTypes{kNumbers.bits | kBooleans.bits, "a numeric type or bool"};

constexpr bool Contains(const TypeSet& types, gs_type type) {
  return type >= 0 && type < 32 && (types.bits >> type & 1) != 0;
}

inline const gs_tensor& TypedInput(Node node, size_t input, const TypeSet& types) {
  const gs_tensor& tensor = node.input(input);
  if (!Contains(types, tensor.type)) [[unlikely]] {
    Fail(GS_INVALID_ARGUMENT, "input ", input, " is ", TypeName(tensor.type), ", but must be ",
         types.name);
  }
  return tensor;
}

// An input that must have the type of an earlier one.
inline const gs_tensor& InputLike(Node node, size_t input, const gs_tensor& earlier) {
  const gs_tensor& tensor = node.input(input);
  if (tensor.type != earlier.type) [[unlikely]] {
    Fail(GS_INVALID_ARGUMENT, "input ", input, " is ", TypeName(tensor.type),
         ", but must match an earlier one, which is ", TypeName(earlier.type));
  }
  return tensor;
}

// The type that an attribute names. UNSUPPORTED for one that tensors cannot have here.
gs_type TypeFromAttribute(int64_t number);

// Exporters write scalars as [] and as [1].
void RequireOneElement(Node node, size_t input);

// Returns its length, which is negative if only a run can tell.
int64_t RequireInt64List(Node node, size_t input, const char* name);

// The shape of input 1, whose elements each name one of input 0 by its place along the axis.
const gs_shape& ElementIndices(Node node, int64_t axis);

// The shape can be stretched to the target, which stays as it is.
void RequireBroadcastsTo(const char* name, const gs_shape& shape, const gs_shape& target);

// The length of a list that decides the output's rank. UNSUPPORTED if only a run can tell.
size_t RankDecidingLength(const IntList& list);

gs_shape UnknownShape(size_t rank);

// A value input that holds sizes, of which some may be symbols.
gs_shape ShapeFromInput(Node node, size_t input);

// Of two sizes that must be equal, the one that says more.
constexpr int64_t BetterKnown(int64_t a, int64_t b) {
  return b >= 0 || a == GS_UNKNOWN_SIZE ? b : a;
}

// The product of a shape's sizes, with the unknown ones set aside.
struct SizeProduct {
  explicit SizeProduct(const gs_shape& shape);

  // The product as a size: a number, a lone symbol or GS_UNKNOWN_SIZE.
  int64_t size() const;

  int64_t known = 1;
  gs_shape unknown{};
};

}  // namespace gs::lowering
