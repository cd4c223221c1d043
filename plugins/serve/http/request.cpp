#include "http/request.hpp"

#include <algorithm>
#include <charconv>

namespace gs::serve {

std::string_view Request::Header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found != headers.end() ? found->second : std::string_view();
}

std::string Request::Query(std::string_view name) const {
  const std::string pairs = '&' + query + '&';
  const std::string opening = '&' + std::string(name) + '=';
  const size_t found = pairs.find(opening);
  if (found == std::string::npos) return "";
  const size_t start = found + opening.size();
  std::string value = pairs.substr(start, pairs.find('&', start) - start);
  std::ranges::replace(value, '+', ' ');
  return Unescaped(value);
}

std::string Unescaped(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%' && i + 2 < text.size()) {
      const char* end = text.data() + i + 3;
      unsigned char escaped = 0;
      if (std::from_chars(end - 2, end, escaped, 16).ptr == end) {
        byte = escaped;
        i += 2;
      }
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

}  // namespace gs::serve
