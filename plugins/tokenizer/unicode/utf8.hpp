// UTF-8, a character at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace gs::tokenizer {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

// Bytes of a text, from begin to before end.
struct Span {
  size_t begin = 0;
  size_t end = 0;
  size_t size() const { return end - begin; }
};

struct Character {
  enum State : uint8_t { kWhole, kInvalid, kUnfinished };
  char32_t code;  // U+FFFD unless it is whole.
  uint8_t bytes;  // Otherwise the longest start of a valid character, and at least 1.
  State state = kWhole;
};

Character WideCharacterAt(std::string_view text, size_t at);

inline Character CharacterAt(std::string_view text, size_t at) {
  const auto lead = static_cast<uint8_t>(text[at]);
  return lead < 0x80 ? Character{lead, 1} : WideCharacterAt(text, at);
}

inline bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

// Where the character that ends at `end` begins.
inline size_t StartBefore(std::string_view text, size_t end) {
  size_t at = end - 1;
  while (at > 0 && IsContinuation(text[at])) --at;
  return at;
}

// Calls visit(code, span) for each.
template <typename Visit>
void ForEachCharacter(std::string_view text, const Visit& visit) {
  for (size_t at = 0; at < text.size();) {
    const Character character = CharacterAt(text, at);
    visit(character.code, Span{at, at + character.bytes});
    at += character.bytes;
  }
}

inline std::string_view Cut(std::string_view text, Span span) {
  return text.substr(span.begin, span.size());
}

void AppendCharacter(std::string& text, char32_t code);
size_t CountCharacters(std::string_view text);

// Names `what` and the first byte that is wrong.
void RequireUtf8(std::string_view text, std::string_view what);

// Where `part` is next found, or npos. Unlike std::string's find, it is never quadratic.
size_t FindText(std::string_view text, std::string_view part, size_t from = 0);

// What is left without the characters at either end for which drops(code) holds.
template <typename Drops>
Span Trimmed(std::string_view text, bool left, bool right, const Drops& drops) {
  Span kept{0, text.size()};
  while (left && kept.begin < kept.end) {
    const Character first = CharacterAt(text, kept.begin);
    if (!drops(first.code)) break;
    kept.begin += first.bytes;
  }
  while (right && kept.begin < kept.end) {
    const size_t last = StartBefore(text, kept.end);
    if (!drops(CharacterAt(text, last).code)) break;
    kept.end = last;
  }
  return kept;
}

}  // namespace gs::tokenizer
