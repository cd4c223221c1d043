// How tokens turn back into bytes. Each step looks at one token, so a text can be streamed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "unicode/pattern.hpp"

namespace gs::tokenizer {

struct TokenPlace {
  bool is_first = false;  // In its text.
  bool is_added = false;  // And so not in the model's own spelling.
};

using SpellingStep = std::function<void(std::string& token, TokenPlace place)>;

struct Spelling {
  std::string Spell(std::string_view token, TokenPlace place) const;

  std::vector<SpellingStep> steps;
  size_t stripped_spaces = 0;  // From the start of the whole text.
};

SpellingStep SpellByteAlphabet();
SpellingStep SpellByteTokens();
SpellingStep SpellReplacing(const Pattern& pattern, const std::string& with);

// `mark` becomes a space, but with `was_prepended` it is dropped from the first token.
SpellingStep SpellSpaceMarks(std::string_view mark, bool was_prepended);

// A space goes before each token, unless it has the prefix of one that continues a word.
SpellingStep SpellWordPieces(const std::string& prefix, bool closes_up_punctuation);
SpellingStep SpellApart();

}  // namespace gs::tokenizer
