// Sets of characters, and how each is spelt inside a JSON string.
#pragma once

#include <map>

#include "schema/grammar.hpp"

namespace gs::text {

// Ranges with both ends in them, in any order.
using Characters = std::vector<std::pair<char32_t, char32_t>>;

inline constexpr char32_t kLastCharacter = 0x10ffff;

Characters AllBut(Characters set);

class CharacterRules {
 public:
  explicit CharacterRules(Grammar& grammar) : grammar_(grammar) {}

  // Its texts are one character of the set each: as UTF-8, or escaped unless it is plain ASCII.
  Grammar::Node RuleFor(const Characters& set);
  Grammar::Node RuleForAny() { return RuleFor({{0, kLastCharacter}}); }

 private:
  void AddUnescaped(Grammar::Node rule, char32_t first, char32_t last);
  void AddEscaped(Grammar::Node rule, char32_t first, char32_t last);
  void AddCodeUnits(Grammar::Node from, Grammar::Node to, char32_t first, char32_t last);

  Grammar& grammar_;
  std::map<Characters, Grammar::Node> rules_;
};

}  // namespace gs::text
