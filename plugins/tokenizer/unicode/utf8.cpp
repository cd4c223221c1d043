#include "unicode/utf8.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "gearshift/cpp/error.hpp"

namespace gs::tokenizer {

// Not utf8proc's reader, which cannot tell a character that is cut short from one that is wrong.
Character WideCharacterAt(std::string_view text, size_t at) {
  const auto lead = static_cast<uint8_t>(text[at]);
  if (lead < 0xC2 || lead > 0xF4) return {kReplacementCharacter, 1, Character::kInvalid};
  const uint8_t bytes = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;

  // The second byte's range rules out overlong forms, surrogates and all beyond U+10FFFF.
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> bytes);
  for (uint8_t i = 1; i < bytes; ++i) {
    if (at + i == text.size()) return {kReplacementCharacter, i, Character::kUnfinished};
    const auto next = static_cast<uint8_t>(text[at + i]);
    if (next < lowest || next > highest) return {kReplacementCharacter, i, Character::kInvalid};
    code = code << 6 | (next & 0x3FU);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {code, bytes};
}

void AppendCharacter(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  std::array<uint8_t, 4> bytes{};
  const auto count = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), static_cast<size_t>(count));
}

size_t CountCharacters(std::string_view text) {
  return text.size() - static_cast<size_t>(std::count_if(text.begin(), text.end(), IsContinuation));
}

void RequireUtf8(std::string_view text, std::string_view what) {
  for (size_t at = 0; at < text.size();) {
    const Character character = CharacterAt(text, at);
    Require(character.state == Character::kWhole, what, " is not UTF-8 at byte ", at);
    at += character.bytes;
  }
}

size_t FindText(std::string_view text, std::string_view part, size_t from) {
  if (from + part.size() > text.size()) return std::string_view::npos;
  if (part.empty()) return from;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  if (found == nullptr) return std::string_view::npos;
  return static_cast<size_t>(static_cast<const char*>(found) - text.data());
}

}  // namespace gs::tokenizer
