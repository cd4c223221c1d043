// Small readings of the text with which templates frame thoughts and calls. A tag is in <> or [].
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace gs::text {

inline constexpr std::string_view kBlanks = " \t\r\n";
inline constexpr size_t kAbsent = std::string_view::npos;

inline bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != kAbsent;
}

inline std::string_view TrimmedLeft(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

inline std::string_view TrimmedRight(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

inline std::string_view Trimmed(std::string_view text) { return TrimmedLeft(TrimmedRight(text)); }

// Each is empty if the part is not there.
inline std::string_view After(std::string_view text, std::string_view part) {
  const size_t at = text.find(part);
  return at == kAbsent ? "" : text.substr(at + part.size());
}
inline std::string_view Before(std::string_view text, std::string_view part) {
  const size_t at = text.find(part);
  return at == kAbsent ? "" : text.substr(0, at);
}

// All of the text, unless it opens with a whole tag.
inline std::string_view FirstTag(std::string_view text) {
  text = Trimmed(text);
  if (!text.starts_with('<') && !text.starts_with('[')) return text;
  const size_t end = text.find(text[0] == '<' ? '>' : ']');
  return end == kAbsent ? text : text.substr(0, end + 1);
}

inline std::string_view FromLastTag(std::string_view text) {
  const size_t start = text.find_last_of("<[");
  return Trimmed(start == kAbsent ? text : text.substr(start));
}

inline std::string Replaced(std::string_view text, std::string_view part, std::string_view with) {
  std::string result;
  for (size_t at = text.find(part); at != kAbsent && !part.empty(); at = text.find(part)) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + part.size());
  }
  return result.append(text);
}

}  // namespace gs::text
