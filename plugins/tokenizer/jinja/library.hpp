// What a template can call by name. Each search gives null for a name that is not there.
#pragma once

#include <ctime>
#include <deque>
#include <map>
#include <string_view>

#include "jinja/value.hpp"

namespace gs::jinja {

using Filter = Value (*)(const Value& value, const Arguments& given);
using Test = bool (*)(const Value& value, const Arguments& given);

Filter FindFilter(std::string_view name);
Filter FindListFilter(std::string_view name);  // Those of them that iterate.
Filter FindMethod(const Value& value, std::string_view name);
Test FindTest(std::string_view name);

// Undefined for any other name. What `namespace` makes lives in `namespaces`.
Value FindGlobal(const Value& name, std::deque<Dict>& namespaces, std::time_t now);

// Python's int() of a number, and dict.items().
Value Truncated(const Value& number);
Value PairsOf(const Dict& dict, Flavour flavour);

template <typename Entry>
Entry FindIn(const std::map<std::string_view, Entry>& table, std::string_view name) {
  const auto found = table.find(name);
  return found != table.end() ? found->second : nullptr;
}

inline int64_t IntegerOr(const Value& value, int64_t otherwise) {
  return value.is_given() ? value.integer() : otherwise;
}

}  // namespace gs::jinja
