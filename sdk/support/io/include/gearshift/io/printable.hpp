// Names and labels come from strangers' files, and a terminal obeys the control characters in them.
#pragma once

#include <string>
#include <string_view>

namespace gs {

// Each control character becomes '?'.
std::string Printable(std::string_view text);

// The same, but line ends and tabs stay.
std::string PrintableLines(std::string_view text);

// The same JSON, with an escape for each control character that JSON lets stand.
std::string PrintableJson(std::string_view json);

}  // namespace gs
