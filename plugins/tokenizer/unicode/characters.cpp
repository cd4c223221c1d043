#include "unicode/characters.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <vector>

#include "unicode/tables.hpp"
#include "unicode/utf8.hpp"

namespace gs::tokenizer {
namespace {

template <typename Row, size_t kRows>
const Row* RowOf(const Row (&table)[kRows], char32_t code) {
  if (code < table[0].first) return nullptr;
  const Row* row = std::partition_point(table, table + kRows,
                                        [code](const Row& each) { return each.last < code; });
  return row != table + kRows && row->first <= code ? row : nullptr;
}

constexpr tables::Range kWhiteSpace[] = {
    {0x9, 0xD},       {0x20, 0x20},     {0x85, 0x85},     {0xA0, 0xA0},     {0x1680, 0x1680},
    {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}};

// BERT's list, which has never grown.
constexpr tables::Range kIdeographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                         {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                         {0x2F800, 0x2FA1F}};

// The joiners, and the symbols that are letters in a ring or a box.
constexpr tables::Range kOtherWordCharacters[] = {
    {0x200C, 0x200D}, {0x24B6, 0x24E9}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}};

int CombiningClass(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc would swap neighbours, which is quadratic in a long run of marks.
void OrderMarks(std::vector<int32_t>& codes) {
  std::vector<std::tuple<int, size_t, int32_t>> run;
  for (size_t at = 0; at <= codes.size(); ++at) {
    if (const int kind = at < codes.size() ? CombiningClass(codes[at]) : 0; kind != 0) {
      run.emplace_back(kind, at, codes[at]);
      continue;
    }
    std::sort(run.begin(), run.end());
    for (size_t i = 0; i < run.size(); ++i) codes[at - run.size() + i] = std::get<2>(run[i]);
    run.clear();
  }
}

}  // namespace

bool IsWhiteSpace(char32_t code) { return RowOf(kWhiteSpace, code) != nullptr; }
bool IsNumeric(char32_t code) { return RowOf(tables::kNumeric, code) != nullptr; }
bool IsPunctuation(char32_t code) { return RowOf(tables::kPunctuation, code) != nullptr; }
bool IsControlCharacter(char32_t code) { return RowOf(tables::kControl, code) != nullptr; }
bool IsMark(char32_t code) { return RowOf(tables::kMarks, code) != nullptr; }
bool IsNonspacingMark(char32_t code) { return RowOf(tables::kNonspacing, code) != nullptr; }
bool IsIdeograph(char32_t code) { return RowOf(kIdeographs, code) != nullptr; }

bool IsUnnormalized(char32_t code) {
  constexpr char32_t kLostVowel = 0x11A7;  // utf8proc 2.8 would drop it after a Hangul syllable.
  return code == kLostVowel || RowOf(tables::kUnnormalized, code) != nullptr;
}

bool IsWordCharacter(char32_t code) {
  const utf8proc_category_t kind = utf8proc_category(static_cast<int32_t>(StandInFor(code)));
  const bool is_letter_mark_or_digit = kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_NL;
  return is_letter_mark_or_digit || kind == UTF8PROC_CATEGORY_PC ||
         RowOf(kOtherWordCharacters, code) != nullptr;
}

char32_t StandInFor(char32_t code) {
  const tables::Mapping* row = RowOf(tables::kStandIns, code);
  return row != nullptr ? static_cast<char32_t>(row->value) : code;
}

void AppendLowercase(std::string& text, char32_t code) {
  const auto capital = static_cast<int32_t>(code);
  const tables::Mapping* row = RowOf(tables::kNewCapitals, code);
  const int32_t small = row != nullptr ? capital + row->value : utf8proc_tolower(capital);
  AppendCharacter(text, static_cast<char32_t>(small));
  if (code == U'İ') AppendCharacter(text, U'\u0307');  // The one letter that becomes two.
}

std::string Normalized(std::string_view text, NormalForm form) {
  const bool is_compatible = form == NormalForm::kNfkc || form == NormalForm::kNfkd;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> codes;
  std::array<int32_t, 18> parts{};  // Unicode promises that none has more.
  ForEachCharacter(text, [&](char32_t code, Span) {
    const auto count = utf8proc_decompose_char(static_cast<int32_t>(code), parts.data(),
                                               std::ssize(parts), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  });
  OrderMarks(codes);
  if (form == NormalForm::kNfc || form == NormalForm::kNfkc) {
    const auto compose = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    codes.resize(
        static_cast<size_t>(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), compose)));
  }
  std::string normal;
  for (const int32_t code : codes) AppendCharacter(normal, static_cast<char32_t>(code));
  return normal;
}

}  // namespace gs::tokenizer
