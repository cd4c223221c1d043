// The two ways in which a vocabulary, which is text, spells bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gs::tokenizer {

// Byte-level vocabularies give each byte a printable character: a space is Ġ.
void AppendInByteAlphabet(std::string& text, std::string_view bytes);
std::optional<std::string> FromByteAlphabet(std::string_view text);

// Others fall back on a token for each byte: a line end is <0x0A>.
std::string ByteToken(uint8_t byte);
std::optional<char> FromByteToken(std::string_view token);

}  // namespace gs::tokenizer
