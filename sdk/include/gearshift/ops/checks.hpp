// The checks that operators' definitions share.
#pragma once

#include "gearshift/cpp/operator.hpp"
#include "gearshift/ops/attributes.hpp"
#include "gearshift/ops/shapes.hpp"
#include "gearshift/ops/types.hpp"

namespace gs {

// In place of the number of an input that one spelling of an operator lacks. No node has it.
inline constexpr size_t kNoInput = SIZE_MAX;

}  // namespace gs

namespace gs::ops {

inline constexpr size_t kAnyNumber = SIZE_MAX;

// The first `required` inputs and the first output must be present; the others may be omitted.
inline void RequireArity(Node node, size_t required, size_t optional = 0, size_t max_outputs = 1) {
  Require(node.input_count() <= required + optional, "it has ", node.input_count(),
          " inputs, but takes at most ", required + optional);
  for (size_t i = 0; i < required; ++i) Require(node.HasInput(i), "input ", i, " is missing");
  Require(node.output_count() <= max_outputs, "it has ", node.output_count(),
          " outputs, but gives at most ", max_outputs);
  Require(node.HasOutput(0), "output 0 is missing");
}

// One or more inputs, none of them omitted, and one output.
inline void RequireVariadic(Node node) {
  RequireArity(node, std::max<size_t>(node.input_count(), 1));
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

// The type that an attribute names. Without a fallback it is required.
inline gs_type TypeAttribute(Attributes given, std::string_view name) {
  const int64_t number = given.Int(name);
  return given.Has(name) ? TypeNumbered(number) : 0;
}

inline gs_type TypeAttribute(Attributes given, std::string_view name, gs_type fallback) {
  const int64_t number = given.Int(name, fallback);
  return number == fallback ? fallback : TypeNumbered(number);
}

// Exporters write scalars as [] and as [1].
inline void RequireOneElement(Node node, size_t input) {
  const gs_shape& shape = node.input(input).shape;
  Require(shape.rank <= 1 && MayBeEqual(SizeFromEnd(shape, 1), 1), "input ", input,
          " must be a scalar, but has shape ", shape);
}

// Returns its length, which is negative if only a run can tell.
inline int64_t RequireInt64List(Node node, size_t input, const char* name) {
  const gs_tensor& list = node.input(input);
  Require(list.type == GS_INT64 && list.shape.rank == 1, name, " must be a list of int64, not ",
          TypeName(list.type), list.shape);
  return list.shape.sizes[0];
}

// A negative expected size stands for any.
inline void RequireShape(const char* name, const gs_shape& shape, const gs_shape& expected) {
  Require(std::equal(begin(shape), end(shape), begin(expected), end(expected), MayBeEqual), name,
          " has shape ", shape, ", but must have ", expected);
}

// The shape can be stretched to the target, which stays as it is.
inline void RequireBroadcastsTo(const char* name, const gs_shape& shape, const gs_shape& target) {
  bool fits = shape.rank <= target.rank;
  for (size_t position = 1; position <= shape.rank; ++position) {
    const int64_t size = SizeFromEnd(shape, position);
    fits = fits && (size == 1 || MayBeEqual(size, SizeFromEnd(target, position)));
  }
  Require(fits, name, " has shape ", shape, ", which does not broadcast to ", target);
}

// The inputs from `first` on, where present, each hold one element for each of x's columns.
inline void RequireRows(Node node, size_t first, const gs_tensor& x) {
  for (size_t input = first; input < node.input_count(); ++input) {
    if (!node.HasInput(input)) continue;
    const gs_shape& shape = InputLike(node, input, x).shape;
    Require(
        x.shape.rank > 0 && shape.rank == 1 && MayBeEqual(shape.sizes[0], SizeFromEnd(x.shape, 1)),
        "input ", input, " has shape ", shape, ", but must be one row of ", x.shape);
  }
}

}  // namespace gs::ops
