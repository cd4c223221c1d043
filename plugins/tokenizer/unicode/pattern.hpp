// What a tokenizer searches for: a string, a class of characters or a regular expression.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "unicode/utf8.hpp"

namespace gs::tokenizer {

// Appends the matches in a text, which is UTF-8. Any number of threads may call it.
using Pattern = std::function<void(std::string_view text, std::vector<Span>& matches)>;

Pattern LiteralPattern(const std::string& literal);

// Each character is a match of its own.
Pattern CharacterPattern(bool (*is_member)(char32_t));

// The engines that the tokenizers library runs its expressions on.
enum class Dialect { kOniguruma, kRust };

// UNSUPPORTED names any construct that would mean something else to PCRE2.
Pattern RegexPattern(std::string_view expression, Dialect dialect = Dialect::kOniguruma);

}  // namespace gs::tokenizer
