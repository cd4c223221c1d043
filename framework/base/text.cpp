// Pieces of messages: lists, quotations and the name that the user probably meant.
#include "base/text.hpp"

#include <charconv>
#include <map>

#include "gearshift/cpp/suggest.hpp"

namespace gs::framework {
namespace {

constexpr size_t kMaxQuotedBytes = 80;
constexpr size_t kMaxSuggestions = 12;

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

// Letters in the wrong order count as one slip.
size_t Slips(std::string_view typed, std::string_view valid) {
  typed = typed.substr(0, kMaxQuotedBytes);
  valid = valid.substr(0, kMaxQuotedBytes);
  const size_t distance = SpellingDistance(typed, valid);
  return distance > 1 && std::ranges::is_permutation(typed, valid) ? 1 : distance;
}

Strings NearestFirst(std::string_view name, const Strings& valid) {
  std::multimap<size_t, const std::string*> by_distance;
  for (const std::string& other : valid) by_distance.emplace(Slips(name, other), &other);
  Strings nearest;
  for (const auto& [distance, other] : by_distance) {
    if (nearest.size() > kMaxSuggestions) break;
    if (!Contains(nearest, *other)) nearest.push_back(*other);
  }
  return nearest;
}

}  // namespace

std::string Join(const Strings& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i > 0 ? separator : "").append(parts[i]);
  return text;
}

Strings Split(std::string_view text, char separator) {
  Strings parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string Lowercase(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

std::string OneLine(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

std::string ShortNumber(double number, int significant_digits) {
  char text[32];
  const auto format = std::chars_format::general;
  return {text, std::to_chars(text, std::end(text), number, format, significant_digits).ptr};
}

std::string Quote(std::string_view text) {
  if (text.size() <= kMaxQuotedBytes) return StrCat('"', text, '"');
  size_t end = kMaxQuotedBytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // Not in the middle of a character.
  return StrCat('"', text.substr(0, end), "...\"");
}

bool IsName(std::string_view text, std::string_view also) {
  return !text.empty() && IsLetter(text[0]) && std::ranges::all_of(text, [also](char c) {
    return IsLetter(c) || (c >= '0' && c <= '9') || Contains(also, c);
  });
}

std::optional<std::string> NearMiss(std::string_view name, const Strings& valid) {
  const Strings nearest = NearestFirst(name, valid);
  if (nearest.empty() || Slips(name, nearest[0]) > std::max<size_t>(1, name.size() / 3)) {
    return std::nullopt;
  }
  return nearest[0];
}

std::string Suggest(std::string_view name, const Strings& valid) {
  if (valid.empty()) return "; there are none";
  if (const auto meant = NearMiss(name, valid))
    return StrCat("; did you mean ", Quote(*meant), "?");
  Strings nearest = NearestFirst(name, valid);
  if (nearest.size() > kMaxSuggestions) nearest.back() = "...";
  return "; choose from " + Join(nearest);
}

}  // namespace gs::framework
