// Values as text, the way that Python's str, repr and json.dumps write them. A string's bytes keep
// their origin. The brackets, quotes and escapes around them count as the user's, whose data
// decides where they go.
#pragma once

#include <optional>
#include <string>

#include "jinja/value.hpp"

namespace gs::jinja {

void AppendStr(MarkedText& out, const Value& value);
void AppendRepr(MarkedText& out, const Value& value);

// A string is returned as it is.
Value Str(const Value& value);

struct JsonStyle {
  std::optional<std::string> indent;
  std::string after_item = ", ";
  std::string after_key = ": ";
  bool is_ascii = false;
  bool sorts_keys = false;
};

void AppendJson(MarkedText& out, const Value& value, const JsonStyle& style);

}  // namespace gs::jinja
