// Classes of characters, as the tokenizers library draws them. Its stages know older and newer
// versions of Unicode than our libraries do, so tables.hpp has the last word.
#pragma once

#include <string>
#include <string_view>

namespace gs::tokenizer {

bool IsWhiteSpace(char32_t code);
bool IsWordCharacter(char32_t code);
bool IsNumeric(char32_t code);
bool IsPunctuation(char32_t code);
bool IsControlCharacter(char32_t code);
bool IsMark(char32_t code);
bool IsNonspacingMark(char32_t code);
bool IsIdeograph(char32_t code);

// True if the normal forms neither change the character, nor join or move anything across it.
bool IsUnnormalized(char32_t code);

// A character of the same class and length that PCRE2 and utf8proc know; most stand for themselves.
char32_t StandInFor(char32_t code);

void AppendLowercase(std::string& text, char32_t code);

enum class NormalForm { kNfc, kNfd, kNfkc, kNfkd };
std::string Normalized(std::string_view text, NormalForm form);

}  // namespace gs::tokenizer
