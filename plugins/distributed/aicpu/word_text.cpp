// Finds a code's words in text that was pasted from a log.
#include "aicpu/word_text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "aicpu/fault.hpp"
#include "aicpu/task_code.hpp"

namespace gs::distributed {
namespace {

// The last two bytes are a no-break space.
constexpr std::string_view kWordSeparators = " \t\f\v,;|[](){}\"'`\\\x1B\xC2\xA0";
// Fewer numbers than this before other text are part of a sentence, as in "32 words follow".
constexpr size_t kMinWordsBeforeText = 4;
// Less than any code's length, so that a damaged code is never passed over for the next one.
constexpr size_t kMaxStrayNumbers = 16;
constexpr size_t kMaxQuotedBytes = 40;

struct Token {
  std::string_view text;
  bool is_label = false;  // Followed by a colon or an equals sign.
  std::optional<int32_t> word;
  std::string_view before;  // The separators on each side, up to the next token.
  std::string_view after;
};

// A colon between digits is part of a time of day.
bool EndsLabel(std::string_view line, size_t at) {
  const auto is_digit = [line](size_t i) {
    return i < line.size() && std::isdigit(static_cast<unsigned char>(line[i])) != 0;
  };
  return line[at] == '=' || (line[at] == ':' && !(at > 0 && is_digit(at - 1) && is_digit(at + 1)));
}

std::string_view SeparatorsBefore(std::string_view line, size_t begin) {
  const std::string_view text = line.substr(0, begin);
  return text.substr(text.find_last_not_of(kWordSeparators) + 1);
}

std::string_view SeparatorsAfter(std::string_view line, size_t end) {
  const std::string_view text = line.substr(end);
  return text.substr(0, text.find_first_not_of(kWordSeparators));
}

std::vector<Token> TokensOfLine(std::string_view line, Base base) {
  std::vector<Token> tokens;
  size_t start = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    const bool ends_label = at < line.size() && EndsLabel(line, at);
    if (at < line.size() && !ends_label && kWordSeparators.find(line[at]) == line.npos) continue;
    if (at > start) {
      const std::string_view text = line.substr(start, at - start);
      const std::optional<uint64_t> bits = ParseBits(text, base);
      tokens.push_back({.text = text,
                        .word = bits ? WordOfBits(*bits) : std::nullopt,
                        .before = SeparatorsBefore(line, start),
                        .after = SeparatorsAfter(line, at)});
    }
    if (ends_label && !tokens.empty())
      tokens.back() = {.text = tokens.back().text, .is_label = true};
    start = at + 1;
  }
  return tokens;
}

struct Run {
  size_t size() const { return end - begin; }

  size_t begin = 0;
  size_t end = 0;
};

// A line's words are its longest run of numbers; the rest is the logger's.
Run WordsOfLine(const std::vector<Token>& tokens) {
  Run longest;
  Run run;
  for (const Token& token : tokens) {
    ++run.end;
    if (!token.word) run.begin = run.end;
    const bool counts = run.end == tokens.size() || run.size() >= kMinWordsBeforeText;
    if (counts && run.size() >= longest.size()) longest = run;
  }
  return longest;
}

// Text with a word on one side and a number on the other may be a mistyped word.
std::string_view TextBesideWords(const std::vector<Token>& tokens, Run run) {
  if (run.size() == 0) return {};
  if (run.begin >= 2 && !tokens[run.begin - 1].is_label && tokens[run.begin - 2].word) {
    return tokens[run.begin - 1].text;
  }
  if (run.end + 1 < tokens.size() && !tokens[run.end].is_label && tokens[run.end + 1].word) {
    return tokens[run.end].text;
  }
  return {};
}

// Counts the numbers before the opcode, such as the 3 of "rank 3 271 2 2 ...".
size_t CountStrayNumbers(std::span<const int32_t> numbers) {
  for (size_t count = 0; count < std::min(numbers.size(), kMaxStrayNumbers); ++count) {
    if (OpensLikeTask(numbers.subspan(count))) return count;
  }
  return 0;
}

// A word as it was written, with what may change its meaning.
struct WrittenWord {
  Token token;
  size_t line = 0;
  bool opens_line = false;      // It is the first of its line's words.
  bool follows_dash = false;    // Which stands apart from it.
  bool follows_prefix = false;  // Before that dash, as in "INFO - 271".
};

bool IsDash(const Token& token) {
  constexpr std::string_view kDashes[] = {"-",      "\u2010", "\u2011", "\u2012",
                                          "\u2013", "\u2014", "\u2212", "\uFF0D"};
  return !token.is_label && std::ranges::count(kDashes, token.text) > 0;
}

void AppendWords(const std::vector<Token>& tokens, Run run, size_t line,
                 std::vector<WrittenWord>& words) {
  for (size_t i = run.begin; i < run.end; ++i) {
    words.push_back({.token = tokens[i],
                     .line = line,
                     .opens_line = i == run.begin,
                     .follows_dash = i > 0 && IsDash(tokens[i - 1]),
                     .follows_prefix = i > 1 && !tokens[i - 2].is_label});
  }
}

template <typename... Parts>
void RequireClear(bool is_clear, const WrittenWord& word, std::string_view opening,
                  std::string_view closing, const Parts&... cause) {
  Require(is_clear, '"', opening, word.token.text.substr(0, kMaxQuotedBytes), closing,
          "\" on line ", word.line, " is ambiguous, as ", cause...);
}

// Parentheses and a loose dash may each be a minus sign. A dash that opens every line is a list's,
// and one between other text and the opcode is a logger's.
void RefuseDoubtfulSigns(std::span<const WrittenWord> words) {
  if (words.empty()) return;
  const auto lacks_dash = [](const WrittenWord& word) {
    return word.opens_line && !word.follows_dash;
  };
  const bool dashes_open_lines =
      words.back().line != words[0].line && std::ranges::none_of(words, lacks_dash);
  for (const WrittenWord& word : words) {
    const Token& token = word.token;
    const std::string_view number = token.text.substr(0, kMaxQuotedBytes);
    const bool is_enclosed =
        token.before.find('(') != token.before.npos && token.after.find(')') != token.after.npos;
    RequireClear(!is_enclosed, word, "(", ")", "spreadsheets write negative numbers so; write ",
                 number, " or -", number);
    const bool ends_prefix = &word == words.data() && word.follows_prefix;
    RequireClear(!word.follows_dash || dashes_open_lines || ends_prefix, word, "- ", "",
                 "the dash may be its sign; write ", number, " or -", number);
  }
}

// A number with a mark between its thousands reads as two. Among a code's first words, that would
// make the opcode pass for a stray number.
void RefuseSplitNumbers(std::span<const WrittenWord> words, size_t stray, Base base) {
  if (stray == 0 || base == Base::kHex) return;
  const auto could_be_thousands = [&](size_t i) {
    const std::string_view text = words[i].token.text;
    return !words[i].opens_line && text.size() == 3 &&
           text.find_first_not_of("0123456789") == text.npos && words[i - 1].token.text.size() <= 4;
  };
  const Token& opcode = words[stray].token;
  const bool is_joined =
      opcode.before != opcode.after &&
      (opcode.before == "," || opcode.before == "'" || opcode.before == "\u00A0");
  const bool splits_opcode = could_be_thousands(stray) && (is_joined || opcode.text[0] == '0');
  const bool splits_output =
      opcode.word == words[stray + 1].token.word && could_be_thousands(stray + 3);
  RequireClear(!splits_opcode && !splits_output, words[splits_opcode ? stray : stray + 3], "", "",
               "it may be the end of the number before it; write no marks between thousands");
}

bool Decodes(const CodeWords& code) {
  try {
    DecodeTask(code.words);
    return true;
  } catch (const Fault&) {
    return false;
  }
}

}  // namespace

std::optional<uint64_t> ParseBits(std::string_view token, Base base) {
  const auto skip = [&token](std::string_view prefix) {
    const bool found = token.starts_with(prefix);
    if (found) token.remove_prefix(prefix.size());
    return found;
  };
  const bool negative = skip("-") || skip("\u2212");  // A typeset minus.
  if (!negative) skip("+");
  if (skip("0x") || skip("0X")) base = Base::kHex;
  uint64_t magnitude = 0;
  const auto [end, error] =
      std::from_chars(token.begin(), token.end(), magnitude, static_cast<int>(base));
  if (error != std::errc() || end != token.end()) return std::nullopt;
  if (negative && magnitude > uint64_t{1} << 63) return std::nullopt;
  return negative ? 0 - magnitude : magnitude;
}

std::optional<int32_t> WordOfBits(uint64_t bits) {
  if (!std::in_range<uint32_t>(bits) && !std::in_range<int32_t>(static_cast<int64_t>(bits))) {
    return std::nullopt;
  }
  return static_cast<int32_t>(bits);
}

CodeWords ReadWordText(std::string_view text, Base base) {
  std::vector<WrittenWord> taken;
  std::string doubt;
  bool has_other_text = false;
  for (size_t line = 1; !text.empty(); ++line) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    const std::vector<Token> tokens = TokensOfLine(text.substr(0, length), base);
    text.remove_prefix(length);
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);

    const Run run = WordsOfLine(tokens);
    AppendWords(tokens, run, line, taken);
    has_other_text |= run.size() < tokens.size();
    if (const std::string_view odd = TextBesideWords(tokens, run); !odd.empty()) {
      doubt = StrCat("; \"", odd.substr(0, kMaxQuotedBytes), "\" on line ", line,
                     " is not a 32-bit number");
    }
  }

  std::vector<int32_t> numbers;
  numbers.reserve(taken.size());
  for (const WrittenWord& word : taken) numbers.push_back(word.token.word.value_or(0));
  const size_t stray = has_other_text ? CountStrayNumbers(numbers) : 0;
  RefuseSplitNumbers(taken, stray, base);
  RefuseDoubtfulSigns(std::span(taken).subspan(stray));
  return {{numbers.begin() + static_cast<ptrdiff_t>(stray), numbers.end()},
          StrCat(base == Base::kHex ? "hex" : "decimal", " text",
                 taken.empty() ? "" : StrCat(" from line ", taken[stray].line), doubt)};
}

CodeWords ReadWordText(std::string_view text) {
  CodeWords decimal = ReadWordText(text, Base::kDecimal);
  if (Decodes(decimal)) return decimal;
  // Of two readings that fail, the one that understood more is the one to report on.
  CodeWords hex = ReadWordText(text, Base::kHex);
  if (Decodes(hex) || hex.words.size() > decimal.words.size()) return hex;
  return decimal;
}

}  // namespace gs::distributed
