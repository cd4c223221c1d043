// What cuts a text into the words that a model encodes one by one, and respells them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "unicode/pattern.hpp"

namespace gs::tokenizer {

struct Words {
  std::vector<std::string_view> list;  // None is empty.
  const char* text_start = nullptr;    // A word that begins here is the very start of the text.
  std::string respelled = {};          // What the list points into, once a splitter has changed it.
};

using Splitter = std::function<void(Words& words)>;

// What becomes of a match.
enum class Delimiter { kRemoved, kIsolated, kEndsWord, kStartsWord, kContiguous };

// With `invert`, the matches are the words and what lies between them is the delimiter.
Splitter SplitAt(const Pattern& pattern, Delimiter delimiter = Delimiter::kIsolated,
                 bool invert = false);
Splitter SplitAtWhiteSpace();
Splitter SplitAtPunctuation(Delimiter delimiter = Delimiter::kIsolated);

inline constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

Splitter ToByteAlphabet();

inline constexpr std::string_view kSpaceMark = "▁";

// Spaces become `mark`, which is also put before the words that lack it.
enum class Prepend { kAlways, kFirst, kNever };
Prepend PrependNamed(std::string_view name);
Splitter MarkSpaces(std::string_view mark, Prepend prepend);

// Puts neighbouring words together again.
Splitter Rejoin();

}  // namespace gs::tokenizer
