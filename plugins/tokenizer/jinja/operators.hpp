// What Jinja writes with signs: arithmetic, comparisons, subscripts and attributes.
#pragma once

#include <functional>
#include <string_view>

#include "jinja/value.hpp"

namespace gs::jinja {

using Operator = Value (*)(const Value& a, const Value& b);

// Such as "+", "<=" or "not in". Null for any other.
Operator FindOperator(std::string_view sign);

bool Less(const Value& a, const Value& b);
size_t LengthOf(const Value& value);

// a.name looks for a method before an item, and a[key] for an item before a method. What is not
// there is undefined.
Value AttributeOf(const Value& value, const Value& name);
Value ItemOf(const Value& value, const Value& key);

// A bound that was left out is none.
Value SliceOf(const Value& value, const Value& start, const Value& stop, const Value& step);

// A list of the items, in which those of equal keys keep their order.
Value Sorted(const Value& items, const std::function<Value(const Value&)>& key_of, bool descends);

}  // namespace gs::jinja
