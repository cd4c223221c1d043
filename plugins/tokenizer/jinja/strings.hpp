// Python's operations on strings. Every byte of a result keeps the origin that it had.
#pragma once

#include <span>

#include "jinja/value.hpp"

namespace gs::jinja {

bool IsPythonSpace(char32_t code);

// Without `characters`, it strips white space.
Value Stripped(const Value& text, const Value& characters, bool left, bool right);

// Without `separator`, runs of white space separate. A negative `most` is any number of cuts.
std::vector<Value> SplitText(const Value& text, const Value& separator, int64_t most,
                             bool from_end);
std::vector<Value> SplitLines(const Value& text, bool keeps_ends);

Value Joined(const Value& separator, std::span<const Value> items);
Value Replaced(const Value& text, const Value& old, const Value& with, int64_t most);
Value EscapedForHtml(const Value& value);

// The method `title` starts a word after any character without case, and the filter after fewer.
enum class Casing { kLower, kUpper, kCapitalized, kTitleMethod, kTitleFilter };
Value Recased(const Value& text, Casing casing);

// They take %s, %d and %r; and {}, {0} and {name}. Widths and precisions are refused.
Value FormatWithPercents(const Value& format, std::span<const Value> values);
Value FormatWithBraces(const Value& format, const Arguments& given);

}  // namespace gs::jinja
