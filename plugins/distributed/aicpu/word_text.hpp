// Finds a code's words in text that was pasted from a log.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gs::distributed {

enum class Base { kDecimal = 10, kHex = 16 };

// The bits of a whole token's number, a negative one in two's complement. "0x" overrules the base.
std::optional<uint64_t> ParseBits(std::string_view token, Base base);

// A word may be written signed, unsigned, or sign-extended to 64 bits.
std::optional<int32_t> WordOfBits(uint64_t bits);

struct CodeWords {
  std::vector<int32_t> words;
  std::string
      origin;  // How they were read, so that a misreading shows: "decimal text from line 2".
};

CodeWords ReadWordText(std::string_view text, Base base);

// Takes the base in which the words decode. Both cannot: the last section's length is 13 or more,
// and no such length reads as a fitting one in the other base.
CodeWords ReadWordText(std::string_view text);

}  // namespace gs::distributed
