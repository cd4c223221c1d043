// Splits a command line into flags and bare words, keeping their order and their exact text.
#pragma once

#include <string>
#include <vector>

#include "steps/options.hpp"

namespace gs::framework {

struct Word {
  enum class Kind { kBare, kOption, kUnknownFlag };

  Kind kind;
  std::string text;  // An option's value, or else the word itself.
  std::string name;  // An option's.
};

// Such as "-v", or empty.
std::string ShortFlag(const Option& option);

std::vector<Word> ReadWords(const Strings& arguments, const std::vector<Option>& schema);

}  // namespace gs::framework
