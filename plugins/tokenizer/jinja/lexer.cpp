#include "jinja/lexer.hpp"

#include <algorithm>
#include <charconv>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "jinja/strings.hpp"

namespace gs::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsWordByte(char c) {
  return IsDigit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

// Every line ends with "\n", but the last one with nothing.
std::string WithPlainLines(std::string_view source) {
  std::string plain;
  for (size_t at = 0; at < source.size(); ++at) {
    if (source.substr(at, 2) != "\r\n") plain += source[at] == '\r' ? '\n' : source[at];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(WithPlainLines(source)), rest_(source_) {}

  std::vector<Token> Run() && {
    try {
      while (!rest_.empty()) ReadTextAndTag();
    } catch (const Error& error) {
      Fail(error.code(), "line ", line_, ": ", error.what());
    }
    tokens_.push_back({Token::kEnd, line_, "the end"});
    return std::move(tokens_);
  }

 private:
  std::string_view Advance(size_t bytes) {
    const std::string_view passed = rest_.substr(0, bytes);
    line_ += static_cast<int>(std::count(passed.begin(), passed.end(), '\n'));
    rest_.remove_prefix(passed.size());
    return passed;
  }

  bool Take(std::string_view start) {
    return rest_.starts_with(start) && !Advance(start.size()).empty();
  }
  void SkipSpace() { Advance(tokenizer::Trimmed(rest_, true, false, IsPythonSpace).begin); }
  char At(size_t at) const { return at < rest_.size() ? rest_[at] : '\0'; }

  size_t NextOpening() const {
    for (size_t at = rest_.find('{'); at != kNowhere; at = rest_.find('{', at + 1)) {
      if (At(at + 1) == '{' || At(at + 1) == '%' || At(at + 1) == '#') return at;
    }
    return rest_.size();
  }

  // Up to the tag that opens `bytes` further on, which may trim it.
  void ReadText(size_t bytes) {
    const bool starts_line = rest_.data() == source_.data() || *(rest_.data() - 1) == '\n';
    const int line = line_;
    std::string_view text = Advance(bytes);
    const size_t trimmed = tokenizer::Trimmed(text, false, true, IsPythonSpace).end;
    const size_t last_line = text.rfind('\n') + 1;
    if (At(2) == '-') {
      text = text.substr(0, trimmed);
    } else if (!rest_.empty() && At(1) != '{' && At(2) != '+' && trimmed <= last_line &&
               (last_line > 0 || starts_line)) {
      text = text.substr(0, last_line);
    }
    if (!text.empty()) tokens_.push_back({Token::kText, line, "text", {text, Origin::kTrusted}});
  }

  // `closing` is "}}", "%}" or "#}".
  bool TakeClosing(std::string_view closing) {
    if (Take(StrCat('-', closing))) {
      SkipSpace();
      return true;
    }
    if (closing != "}}" && Take(StrCat('+', closing))) return true;
    if (!Take(closing)) return false;
    if (closing != "}}") Take("\n");
    return true;
  }

  // The bytes from a "{%" at `at` to the "%}", with its sign, if the tag holds only `word`; or 0.
  size_t LoneWordAt(size_t at, std::string_view word) const {
    size_t end = at + (At(at + 2) == '-' || At(at + 2) == '+' ? 3 : 2);
    const auto skip_space = [&] {
      end = std::min(rest_.find_first_not_of(" \t\n", end), rest_.size());
    };
    skip_space();
    if (!rest_.substr(end).starts_with(word)) return 0;
    end += word.size();
    skip_space();
    const size_t sign = At(end) == '-' || At(end) == '+' ? 1 : 0;
    return rest_.substr(end + sign).starts_with("%}") ? end - at : 0;
  }

  void ReadRaw() {
    Advance(LoneWordAt(0, "raw"));
    if (!Take("%}")) TakeClosing("%}");
    size_t end = rest_.find("{%");
    while (end != kNowhere && LoneWordAt(end, "endraw") == 0) end = rest_.find("{%", end + 2);
    Require(end != kNowhere, "raw has no endraw");
    ReadText(end);
    Advance(LoneWordAt(0, "endraw"));
    TakeClosing("%}");
  }

  void ReadTextAndTag() {
    ReadText(NextOpening());
    if (rest_.empty()) return;
    const char kind = At(1);
    if (kind == '%' && LoneWordAt(0, "raw") > 0) {
      ReadRaw();
      return;
    }
    Advance(At(2) == '-' || At(2) == '+' ? 3 : 2);
    if (kind == '#') {
      const size_t end = rest_.find("#}");
      Require(end != kNowhere, "a comment is not closed");
      Advance(end > 0 && (At(end - 1) == '-' || At(end - 1) == '+') ? end - 1 : end);
      TakeClosing("#}");
    } else {
      tokens_.push_back({kind == '{' ? Token::kOpenPrint : Token::kOpenTag, line_, {'{', kind}});
      ReadCode(kind == '{' ? "}}" : "%}");
    }
  }

  void ReadCode(std::string_view closing) {
    brackets_ = 0;
    for (;;) {
      SkipSpace();
      Require(!rest_.empty(), "'", closing, "' is missing");
      const int line = line_;
      if (brackets_ <= 0 && TakeClosing(closing)) {
        tokens_.push_back({Token::kClose, line, std::string(closing)});
        return;
      }
      if (At(0) == '"' || At(0) == '\'') {
        tokens_.push_back({Token::kLiteral, line, "a string", ReadString()});
      } else if (IsDigit(At(0))) {
        tokens_.push_back({Token::kLiteral, line, "a number", ReadNumber()});
      } else if (IsWordByte(At(0))) {
        tokens_.push_back({Token::kWord, line, ReadWord()});
      } else {
        tokens_.push_back({Token::kSign, line, ReadSign()});
      }
    }
  }

  std::string ReadWord() {
    constexpr size_t kMaxBytes = 256;
    size_t end = 0;
    while (IsWordByte(At(end))) ++end;
    Require(end <= kMaxBytes, "a name is longer than ", kMaxBytes, " bytes");
    return std::string(Advance(end));
  }

  std::string ReadSign() {
    for (const char* sign : {"//", "**", "==", "!=", "<=", ">="}) {
      if (Take(sign)) return sign;
    }
    const std::string_view sign = Advance(tokenizer::CharacterAt(rest_, 0).bytes);
    if (sign == "(" || sign == "[" || sign == "{") ++brackets_;
    if (sign == ")" || sign == "]" || sign == "}") --brackets_;
    return std::string(sign);
  }

  Value ReadNumber() {
    const auto digits_from = [&](size_t at) {
      while (IsDigit(At(at)) || (At(at) == '_' && IsDigit(At(at + 1)))) ++at;
      return at;
    };
    const size_t whole_end = digits_from(0);
    size_t end = whole_end;
    if (*(rest_.data() - 1) != '.') {  // In a.0.1, both are indices.
      if (At(end) == '.' && IsDigit(At(end + 1))) end = digits_from(end + 1);
      const size_t exponent = end + (At(end + 1) == '-' || At(end + 1) == '+' ? 2 : 1);
      if ((At(end) | 0x20) == 'e' && IsDigit(At(exponent))) end = digits_from(exponent);
    }
    std::string text(Advance(end));
    std::erase(text, '_');
    if (const auto whole = NumberFromText<int64_t>(text)) return Value::Integer(*whole);
    const auto real = NumberFromText<double>(text);
    if (!real || end == whole_end) Fail(GS_UNSUPPORTED, "the number ", text, " is out of range");
    return Value::Float(*real);
  }

  Value ReadString() {
    const std::string_view quote = Advance(1);
    std::string text;
    while (!Take(quote)) {
      Require(!rest_.empty(), "a string is not closed");
      if (Take("\\")) {
        ReadEscape(text);
      } else {
        text += Advance(1);
      }
    }
    return {text, Origin::kTrusted};
  }

  void ReadEscape(std::string& text) {
    constexpr std::string_view kLetters = "abfnrtv\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = At(0);
    RequireSupport(letter != 'N', "the escape \\N is not supported");
    if (const size_t at = kLetters.find(letter); at != kNowhere) {
      Advance(1);
      text += kMeanings[at];
    } else if (letter == 'x' || letter == 'u' || letter == 'U') {
      Advance(1);
      const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
      Require(ReadCharacterCode(digits, 16, text) == digits, "an escape lacks digits");
    } else if (letter >= '0' && letter <= '7') {
      ReadCharacterCode(3, 8, text);
    } else if (!Take("\n")) {
      text += '\\';
    }
  }

  // Returns how many digits there were.
  size_t ReadCharacterCode(size_t most_digits, int base, std::string& text) {
    const std::string_view digits = rest_.substr(0, most_digits);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr;
    Require(code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF), "an escape is no character");
    tokenizer::AppendCharacter(text, code);
    return Advance(static_cast<size_t>(end - digits.data())).size();
  }

  std::string source_;
  std::string_view rest_;
  int line_ = 1;
  int brackets_ = 0;  // While one is open, "}}" is two braces.
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view source) { return Lexer(source).Run(); }

}  // namespace gs::jinja
