// The one tokenizer behind every option, so that all of them read spaces and separators alike.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gs::hybrid {

// Without the spaces and line ends around it, or a byte order mark before it.
std::string_view Trim(std::string_view text);

// Trimmed tokens. One trailing separator is ignored; any other empty token is an error.
std::vector<std::string_view> Split(std::string_view text, char separator);

int64_t ParseInteger(std::string_view token);

// In messages: the text in quotes, cut short if it is long.
struct Quoted {
  std::string_view text;
};
void AppendTo(std::string& message, Quoted quoted);

}  // namespace gs::hybrid
