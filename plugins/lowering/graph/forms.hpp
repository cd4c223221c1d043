// A value's form is all that is known of it at load but its name and its elements.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace gs::lowering {

// With no shape, each run may have another rank.
Value FormOf(gs_type type, const std::optional<gs_shape>& shape);

// It has no symbols, since those of one graph mean nothing in another.
Value FormOf(const Value& value);

// Of a sequence or an optional.
Value FormHolding(const Contents& contents);

// Nothing if only a run can tell the rank.
std::optional<gs_shape> KnownShape(const Value& value);

// Of a tensor, or of the items of a sequence or an optional.
inline gs_type ElementTypeOf(const Value& value) {
  return value.contents ? value.contents->type : value.type;
}

bool IsSameForm(const Value& a, const Value& b);

// Forgets the sizes in which the two differ, or the whole shape if their ranks do.
void Loosen(std::optional<gs_shape>& shape, const std::optional<gs_shape>& other);
void Loosen(Contents& contents, const Contents& other, const char* both);

// `both` names the two, should their types differ. False if the form already covered the other.
bool Loosen(Value& form, const Value& other, const char* both);

// Such as "float32" or "a sequence of int64".
std::string KindText(const Value& value);

// True if it reads or gives a sequence or an optional.
bool TouchesItems(const Graph& graph, const Node& node);

}  // namespace gs::lowering
