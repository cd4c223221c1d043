// A template's source as tokens, with white space trimmed as by trim_blocks and lstrip_blocks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jinja/value.hpp"

namespace gs::jinja {

struct Token {
  enum Type { kText, kOpenPrint, kOpenTag, kClose, kWord, kSign, kLiteral, kEnd };
  Type type = kEnd;
  int line = 0;
  std::string spelling = {};  // Of a word, a sign or a bracket.
  Value value = {};           // Of a text or a literal.
};

// The last is kEnd. A mistake is refused with its line.
std::vector<Token> Tokenize(std::string_view source);

}  // namespace gs::jinja
