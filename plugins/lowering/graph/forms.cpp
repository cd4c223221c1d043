#include "graph/forms.hpp"

#include <algorithm>

namespace gs::lowering {

Value FormOf(gs_type type, const std::optional<gs_shape>& shape) {
  return {.type = type, .shape = shape ? *shape : MakeShape({GS_UNKNOWN_SIZE}), .any_rank = !shape};
}

Value FormOf(const Value& value) {
  if (value.contents) return FormHolding(*value.contents);  // A gear may have fixed its bytes.
  Value form{.type = value.type, .shape = value.shape, .any_rank = value.any_rank};
  for (int64_t& size : std::span(form.shape.sizes, form.shape.rank)) {
    size = std::max<int64_t>(size, GS_UNKNOWN_SIZE);
  }
  return form;
}

Value FormHolding(const Contents& contents) {
  return {.type = GS_UINT8, .shape = MakeShape({GS_UNKNOWN_SIZE}), .contents = contents};
}

std::optional<gs_shape> KnownShape(const Value& value) {
  return value.any_rank ? std::nullopt : std::optional(FormOf(value).shape);
}

bool IsSameForm(const Value& a, const Value& b) {
  return a.type == b.type && KnownShape(a) == KnownShape(b) && a.contents == b.contents;
}

void Loosen(std::optional<gs_shape>& shape, const std::optional<gs_shape>& other) {
  if (!shape || !other || shape->rank != other->rank) return shape.reset();
  for (size_t axis = 0; axis < shape->rank; ++axis) {
    if (shape->sizes[axis] != other->sizes[axis]) shape->sizes[axis] = GS_UNKNOWN_SIZE;
  }
}

void Loosen(Contents& contents, const Contents& other, const char* both) {
  const bool is_optional = contents.is_optional || other.is_optional;
  if (contents.is_vacant && !other.is_vacant) {
    contents = other;
  } else if (!other.is_vacant) {
    Require(contents.type == other.type, both, " differ in type: ", TypeName(contents.type),
            " and ", TypeName(other.type));
    Loosen(contents.shape, other.shape);
  }
  contents.is_optional = is_optional;
}

bool Loosen(Value& form, const Value& other, const char* both) {
  const Value before = form;
  if (form.contents && other.contents && form.IsSequence() == other.IsSequence()) {
    Loosen(*form.contents, *other.contents, both);
  } else {
    Require(form.type == other.type && !form.contents && !other.contents, both,
            " differ in type: ", KindText(form), " and ", KindText(other));
    std::optional<gs_shape> shape = KnownShape(form);
    Loosen(shape, KnownShape(other));
    form = FormOf(form.type, shape);
  }
  return !IsSameForm(form, before);
}

std::string KindText(const Value& value) {
  if (!value.contents) return TypeName(value.type);
  return StrCat(value.contents->is_optional ? "an optional " : "a ",
                value.IsSequence() ? "sequence of " : "", TypeName(value.contents->type));
}

bool TouchesItems(const Graph& graph, const Node& node) {
  const auto holds_items = [&](ValueId id) { return graph.values[id].contents.has_value(); };
  return std::ranges::any_of(Present(node.inputs), holds_items) ||
         std::ranges::any_of(Present(node.outputs), holds_items);
}

}  // namespace gs::lowering
