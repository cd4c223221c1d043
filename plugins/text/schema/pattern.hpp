// Regular expressions, in ECMAScript's syntax, as rules for the inside of a JSON string.
#pragma once

#include "schema/characters.hpp"

namespace gs::text {

inline constexpr size_t kAnyLength = SIZE_MAX;

struct Lengths {
  size_t least = 0;
  size_t most = kAnyLength;
};

// The rule of the texts in which the pattern is found, and that have such a number of characters.
Grammar::Node PatternRule(Grammar& grammar, CharacterRules& characters, std::string_view pattern,
                          Lengths lengths = {});

// The pattern of a "format". It is empty, and so found in any text, for one that is not known.
std::string_view PatternOfFormat(std::string_view format);

}  // namespace gs::text
