// What changes a text before it is split.
#pragma once

#include <functional>
#include <string>

#include "unicode/characters.hpp"
#include "unicode/marked_text.hpp"
#include "unicode/pattern.hpp"

namespace gs::tokenizer {

using Normalizer = std::function<void(MarkedText& text)>;

Normalizer ToNormalForm(NormalForm form);
Normalizer ToLowercase();
Normalizer WithoutMarks();
Normalizer WithoutOuterSpace(bool left, bool right);
Normalizer Prepending(const std::string& prefix);
Normalizer Replacing(const Pattern& pattern, const std::string& with);

struct BertSteps {
  bool cleans = true;
  bool parts_ideographs = true;
  bool strips_accents = true;
  bool lowercases = true;
};
Normalizer BertNormalizer(BertSteps steps);

// SentencePiece's table of replacements, in its own binary form.
Normalizer CharacterMap(std::string_view table);

}  // namespace gs::tokenizer
