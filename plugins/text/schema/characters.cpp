#include "schema/characters.hpp"

#include <algorithm>
#include <array>

namespace gs::text {
namespace {

struct Utf8Run {
  char32_t first;
  char32_t last;
  size_t bytes;
  int lead;
};

// All that a string may hold unescaped: no control character, quote, backslash or surrogate.
constexpr auto kUtf8Runs = std::to_array<Utf8Run>({{0x20, 0x21, 1, 0},
                                                   {0x23, 0x5b, 1, 0},
                                                   {0x5d, 0x7f, 1, 0},
                                                   {0x80, 0x7ff, 2, 0xc0},
                                                   {0x800, 0xd7ff, 3, 0xe0},
                                                   {0xe000, 0xffff, 3, 0xe0},
                                                   {0x10000, kLastCharacter, 4, 0xf0}});

constexpr auto kEscapedRuns =
    std::to_array<std::pair<char32_t, char32_t>>({{0, 0x1f}, {0x7f, 0xd7ff}, {0xe000, 0xffff}});

constexpr auto kShortEscapes = std::to_array<std::pair<char32_t, char>>(
    {{'"', '"'}, {'\\', '\\'}, {'\b', 'b'}, {'\f', 'f'}, {'\n', 'n'}, {'\r', 'r'}, {'\t', 't'}});

}  // namespace

Characters AllBut(Characters set) {
  std::ranges::sort(set);
  Characters others;
  char32_t next = 0;
  for (const auto& [first, last] : set) {
    if (first > next) others.emplace_back(next, first - 1);
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= kLastCharacter) others.emplace_back(next, kLastCharacter);
  return others;
}

Grammar::Node CharacterRules::RuleFor(const Characters& set) {
  Grammar::Node& rule = rules_[set];
  if (rule != Grammar::kEnd) return rule;
  rule = grammar_.NewNode();
  for (const auto& [first, last] : AllBut(AllBut(set))) {  // Which joins ranges that overlap.
    AddUnescaped(rule, first, last);
    AddEscaped(rule, first, last);
  }
  return rule;
}

void CharacterRules::AddUnescaped(Grammar::Node rule, char32_t first, char32_t last) {
  for (const Utf8Run& run : kUtf8Runs) {
    grammar_.Numerals(rule, Grammar::kEnd, std::max(first, run.first), std::min(last, run.last), 64,
                      run.bytes,
                      [&](Grammar::Node from, Grammar::Node to, size_t place, int low, int high) {
                        const int marker = place == 0 ? run.lead : 0x80;
                        grammar_.Bytes(from, marker + low, marker + high, to);
                      });
  }
}

void CharacterRules::AddEscaped(Grammar::Node rule, char32_t first, char32_t last) {
  const Grammar::Node escape = grammar_.AfterText(rule, "\\");
  for (const auto& [character, letter] : kShortEscapes) {
    if (first <= character && character <= last) {
      grammar_.Bytes(escape, letter, letter, Grammar::kEnd);
    }
  }
  const Grammar::Node code = grammar_.AfterText(escape, "u");
  for (const auto& [run_first, run_last] : kEscapedRuns) {
    AddCodeUnits(code, Grammar::kEnd, std::max(first, run_first), std::min(last, run_last));
  }
  if (first > 0x10000 || last < kLastCharacter) return;
  const Grammar::Node halfway = grammar_.NewNode();
  AddCodeUnits(code, halfway, 0xd800, 0xdbff);
  AddCodeUnits(grammar_.AfterText(halfway, "\\u"), Grammar::kEnd, 0xdc00, 0xdfff);
}

void CharacterRules::AddCodeUnits(Grammar::Node from, Grammar::Node to, char32_t first,
                                  char32_t last) {
  const auto add_digits = [&](Grammar::Node before, Grammar::Node after, size_t /*place*/, int low,
                              int high) {
    if (low < 10) grammar_.Bytes(before, '0' + low, '0' + std::min(high, 9), after);
    if (high < 10) return;
    for (const int ten : {int{'a'}, int{'A'}}) {
      grammar_.Bytes(before, ten + std::max(low, 10) - 10, ten + high - 10, after);
    }
  };
  grammar_.Numerals(from, to, first, last, 16, 4, add_digits);
}

}  // namespace gs::text
