// Splits option values and reads their numbers.
#include "options/tokens.hpp"

#include <charconv>

#include "gearshift/cpp/byte_order_mark.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::hybrid {

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text = WithoutUtf8Mark(text);
  const size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> tokens;
  for (std::string_view rest = Trim(text); !rest.empty();) {
    const size_t end = rest.find(separator);
    tokens.push_back(Trim(rest.substr(0, end)));
    Require(!tokens.back().empty(), Quoted{text}, " has an empty token before a '", separator, "'");
    rest = end == std::string_view::npos ? "" : Trim(rest.substr(end + 1));
  }
  return tokens;
}

int64_t ParseInteger(std::string_view token) {
  int64_t value = 0;
  const char* first = token.data();
  const char* last = first + token.size();
  const auto [stop, error] = std::from_chars(first, last, value);
  Require(error != std::errc::result_out_of_range, Quoted{token}, " does not fit in 64 bits");
  Require(error == std::errc() && stop == last, Quoted{token}, " is not a whole decimal number");
  return value;
}

void AppendTo(std::string& message, Quoted quoted) {
  constexpr size_t kLongest = 160;
  const auto continues_a_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  size_t shown = std::min(quoted.text.size(), kLongest);
  while (shown > 0 && shown < quoted.text.size() && continues_a_character(quoted.text[shown])) {
    --shown;
  }
  message += '\'';
  message += quoted.text.substr(0, shown);
  message += shown < quoted.text.size() ? "...'" : "'";
}

}  // namespace gs::hybrid
