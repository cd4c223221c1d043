// The checks and the arithmetic on sizes that shape functions share.
#include "operators/checks.hpp"

#include <algorithm>
#include <utility>

#include "graph/symbol.hpp"

namespace gs::lowering {

void RequireArity(Node node, size_t required, size_t optional, size_t max_outputs) {
  Require(node.input_count() <= required + optional, "it has ", node.input_count(),
          " inputs, but takes at most ", required + optional);
  for (size_t i = 0; i < required; ++i) Require(node.HasInput(i), "input ", i, " is missing");
  Require(node.output_count() <= max_outputs, "it has ", node.output_count(),
          " outputs, but gives at most ", max_outputs);
  Require(node.HasOutput(0), "output 0 is missing");
}

void RequireVariadic(Node node) { RequireArity(node, std::max<size_t>(node.input_count(), 1)); }

void RequireKnownAttributes(Node node, std::initializer_list<std::string_view> names) {
  for (const gs_attribute& attribute :
       std::span(node.get()->attributes, node.get()->attribute_count)) {
    const std::string_view name = attribute.name;
    RequireSupport(std::ranges::count(names, name) > 0 || name.starts_with("gearshift."),
                   "the attribute ", name, " is not supported");
  }
}

gs_type TypeFromAttribute(int64_t number) {
  Require(number > 0 && std::in_range<gs_type>(number), number, " is not the number of a type");
  const auto type = static_cast<gs_type>(number);
  RequireSupport(Contains(kAllTypes, type), "tensors of ", TypeName(type), " are not supported");
  return type;
}

void RequireOneElement(Node node, size_t input) {
  const gs_shape& shape = node.input(input).shape;
  Require(shape.rank <= 1 && MayBeEqual(SizeFromEnd(shape, 1), 1), "input ", input,
          " must be a scalar, but has shape ", shape);
}

int64_t RequireInt64List(Node node, size_t input, const char* name) {
  const gs_tensor& list = node.input(input);
  Require(list.type == GS_INT64 && list.shape.rank == 1, name, " must be a list of int64, not ",
          TypeName(list.type), list.shape);
  return list.shape.sizes[0];
}

const gs_shape& ElementIndices(Node node, int64_t axis) {
  const gs_shape& data = node.input(0).shape;
  const gs_shape& indices = TypedInput(node, 1, kIndices).shape;
  const size_t indexed = ResolveAxis(axis, data.rank);
  bool fits = indices.rank == data.rank;
  for (size_t at = 0; fits && at < indices.rank; ++at) {
    fits = at == indexed || data.sizes[at] < 0 || indices.sizes[at] <= data.sizes[at];
  }
  Require(fits, "indices of shape ", indices, " do not fit data of shape ", data);
  return indices;
}

void RequireBroadcastsTo(const char* name, const gs_shape& shape, const gs_shape& target) {
  bool fits = shape.rank <= target.rank;
  for (size_t position = 1; position <= shape.rank; ++position) {
    const int64_t size = SizeFromEnd(shape, position);
    fits = fits && (size == 1 || MayBeEqual(size, SizeFromEnd(target, position)));
  }
  Require(fits, name, " has shape ", shape, ", which does not broadcast to ", target);
}

size_t RankDecidingLength(const IntList& list) {
  RequireSupport(list.length() >= 0,
                 "the output's rank depends on a list whose length only a run can tell");
  return static_cast<size_t>(list.length());
}

gs_shape UnknownShape(size_t rank) {
  gs_shape shape{};
  for (size_t axis = 0; axis < rank; ++axis) Append(shape, GS_UNKNOWN_SIZE);
  return shape;
}

gs_shape ShapeFromInput(Node node, size_t input) {
  const IntList list = IntList::OfInput(node, input);
  if (!list.known()) return UnknownShape(RankDecidingLength(list));
  for (const int64_t size : list.values()) {
    Require(size >= 0 || IsSymbol(size), "input ", input, " holds the negative size ", size);
  }
  return MakeShape(list.values());
}

SizeProduct::SizeProduct(const gs_shape& shape) {
  for (const int64_t factor : shape) {
    if (factor < 0) {
      Append(unknown, factor);
    } else {
      Require(!__builtin_mul_overflow(known, factor, &known), "shape ", shape, " is too large");
    }
  }
}

int64_t SizeProduct::size() const {
  if (unknown.rank == 0 || known == 0) return known;
  return unknown.rank == 1 && known == 1 ? unknown.sizes[0] : GS_UNKNOWN_SIZE;
}

}  // namespace gs::lowering
