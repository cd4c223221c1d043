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
  bool in_parentheses = false;
  std::optional<int32_t> word;
};

// A colon between digits is part of a time of day.
bool EndsLabel(std::string_view line, size_t at) {
  const auto is_digit = [line](size_t i) {
    return i < line.size() && std::isdigit(static_cast<unsigned char>(line[i])) != 0;
  };
  return line[at] == '=' || (line[at] == ':' && !(at > 0 && is_digit(at - 1) && is_digit(at + 1)));
}

bool IsInParentheses(std::string_view line, size_t begin, size_t end) {
  const std::string_view before = line.substr(0, begin);
  const size_t left = before.find_last_not_of(' ');
  const size_t right = line.find_first_not_of(' ', end);
  return left != line.npos && right != line.npos && line[left] == '(' && line[right] == ')';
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
                        .in_parentheses = IsInParentheses(line, start, at),
                        .word = bits ? WordOfBits(*bits) : std::nullopt});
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
  std::vector<int32_t> numbers;
  std::vector<size_t> lines;  // Of each number.
  std::vector<Token> taken;
  std::string doubt;
  bool has_other_text = false;
  for (size_t line = 1; !text.empty(); ++line) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    const std::vector<Token> tokens = TokensOfLine(text.substr(0, length), base);
    text.remove_prefix(length);
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);

    const Run run = WordsOfLine(tokens);
    for (const Token& token : std::span(tokens).subspan(run.begin, run.size())) {
      numbers.push_back(token.word.value_or(0));
      taken.push_back(token);
    }
    lines.resize(numbers.size(), line);
    has_other_text |= run.size() < tokens.size();
    if (const std::string_view odd = TextBesideWords(tokens, run); !odd.empty()) {
      doubt = StrCat("; \"", odd.substr(0, kMaxQuotedBytes), "\" on line ", line,
                     " is not a 32-bit number");
    }
  }

  const size_t stray = has_other_text ? CountStrayNumbers(numbers) : 0;
  for (size_t i = stray; i < taken.size(); ++i) {
    const std::string_view number = taken[i].text.substr(0, kMaxQuotedBytes);
    Require(!taken[i].in_parentheses, "\"(", number, ")\" on line ", lines[i],
            " is ambiguous, as spreadsheets write negative numbers so; write ", number, " or -",
            number);
  }
  return {{numbers.begin() + static_cast<ptrdiff_t>(stray), numbers.end()},
          StrCat(base == Base::kHex ? "hex" : "decimal", " text",
                 lines.empty() ? "" : StrCat(" from line ", lines[stray]), doubt)};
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
