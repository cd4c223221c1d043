#include "stages/byte_spellings.hpp"

#include <array>
#include <charconv>

#include "unicode/utf8.hpp"

namespace gs::tokenizer {
namespace {

// What is printable in Latin-1 stands for itself. The rest follow U+00FF, in order.
constexpr std::array<char32_t, 256> kLetterOfByte = [] {
  std::array<char32_t, 256> letters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < letters.size(); ++byte) {
    const bool is_printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    letters[byte] = is_printable ? byte : spare++;
  }
  return letters;
}();

constexpr auto kByteOfLetter = [] {
  std::array<int16_t, kLetterOfByte[0xAD] + 1> bytes{};
  bytes.fill(-1);
  for (size_t byte = 0; byte < kLetterOfByte.size(); ++byte) {
    bytes[kLetterOfByte[byte]] = static_cast<int16_t>(byte);
  }
  return bytes;
}();

}  // namespace

void AppendInByteAlphabet(std::string& text, std::string_view bytes) {
  for (const char byte : bytes) AppendCharacter(text, kLetterOfByte[static_cast<uint8_t>(byte)]);
}

std::optional<std::string> FromByteAlphabet(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size();) {
    const Character letter = CharacterAt(text, at);
    if (letter.code >= kByteOfLetter.size() || kByteOfLetter[letter.code] < 0) return std::nullopt;
    bytes += static_cast<char>(kByteOfLetter[letter.code]);
    at += letter.bytes;
  }
  return bytes;
}

std::string ByteToken(uint8_t byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {'<', '0', 'x', kDigits[byte >> 4], kDigits[byte & 15], '>'};
}

std::optional<char> FromByteToken(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace gs::tokenizer
