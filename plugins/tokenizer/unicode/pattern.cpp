#include "unicode/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <memory>

#include "gearshift/cpp/error.hpp"
#include "unicode/characters.hpp"

namespace gs::tokenizer {
namespace {

std::string Pcre2Message(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// Null, with the reason in `error`, if PCRE2 refuses it.
std::shared_ptr<pcre2_code> CompilePcre2(std::string_view expression, uint32_t flags, int& error) {
  PCRE2_SIZE at = 0;
  return {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                        PCRE2_UTF | PCRE2_UCP | flags, &error, &at, nullptr),
          pcre2_code_free};
}

// Spells an expression so that PCRE2 reads it as the dialect's own engine does.
class Translator {
 public:
  Translator(std::string_view expression, Dialect dialect) : rest_(expression), dialect_(dialect) {}

  std::string Translate() {
    while (!rest_.empty()) {
      if (Take("\\")) {
        TranslateEscape();
      } else if (class_depth_ > 0) {
        TranslateInClass();
      } else {
        TranslateOutsideClass();
      }
    }
    return out_;
  }

 private:
  bool Take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string_view TakeBytes(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view TakeThroughBrace() {
    const size_t brace = rest_.find('}');
    Require(brace != std::string_view::npos, "a brace is not closed");
    return TakeBytes(brace + 1);
  }

  void Refuse(std::initializer_list<std::string_view> constructs) const {
    for (const std::string_view construct : constructs) {
      RequireSupport(!rest_.starts_with(construct), "'", construct, "' is not supported");
    }
  }

  void TranslateOutsideClass() {
    Refuse({"(*", "(?m", "(?x", "(?~"});
    if (Take("[")) {
      ++class_depth_;
      out_ += Take("^") ? "[^" : "[";
      if (Take("]")) out_ += "\\]";
    } else if (Take("{,")) {
      out_ += "{0,";
    } else {
      // Oniguruma repeats the repetition, where others make it possessive.
      if (dialect_ == Dialect::kOniguruma) Refuse({"}+"});
      out_ += TakeBytes(1);
    }
  }

  // PCRE2 has no classes within classes, but a union needs none.
  void TranslateInClass() {
    Refuse({"&&", "[^", "[:"});
    if (Take("[")) {
      ++class_depth_;
    } else if (Take("]")) {
      if (--class_depth_ == 0) out_ += ']';
    } else {
      out_ += TakeBytes(1);
    }
  }

  void TranslateEscape() {
    Require(!rest_.empty(), "it ends with a backslash");
    const char letter = TakeBytes(1).front();
    const bool is_outside = class_depth_ == 0;
    const std::string members = WordMembers();
    const std::string word = "[" + members + "]";
    if (letter == 'p' || letter == 'P') {
      TranslateProperty(letter);
    } else if (letter == 'x' && rest_.starts_with('{')) {
      out_ += StrCat("\\x", TakeThroughBrace());
    } else if (letter == 'u') {
      out_ += StrCat("\\x{", TakeBytes(4), '}');
    } else if (letter == 'w') {
      out_ += is_outside ? word : members;
    } else if (letter == 'W' && is_outside) {
      out_ += "[^" + members + "]";
    } else if (letter == 'b' && is_outside) {
      out_ += StrCat("(?:(?<=", word, ")(?!", word, ")|(?<!", word, ")(?=", word, "))");
    } else if (letter == 'v') {
      out_ += "\\x0B";
    } else {
      const bool is_letter = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
      RequireSupport(
          !is_letter || std::string_view("AzZdDsSaefnrtx").find(letter) != std::string::npos, "'\\",
          letter, "' is not supported");
      out_ += {'\\', letter};
    }
  }

  // To PCRE2, a bare script's name also takes in the characters that it shares with others.
  void TranslateProperty(char letter) {
    const std::string_view name = rest_.starts_with('{') ? TakeThroughBrace() : TakeBytes(1);
    const std::string script = StrCat('\\', letter, "{sc:", name.substr(name.empty() ? 0 : 1));
    int error = 0;
    out_ += CompilePcre2(script, 0, error) != nullptr ? script : StrCat('\\', letter, name);
  }

  std::string WordMembers() const {
    const std::string members = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
    if (dialect_ == Dialect::kRust) return members + R"(\x{200C}\x{200D})";
    return class_depth_ == 0 ? members + "²³¹¼½¾" : members;
  }

  std::string_view rest_;
  Dialect dialect_;
  std::string out_;
  int class_depth_ = 0;
};

// Empty if PCRE2 judges every character of the text rightly.
std::string WithStandIns(std::string_view text) {
  std::string changed;
  std::string stand_in;
  for (size_t at = 0; at < text.size(); ++at) {
    if (static_cast<uint8_t>(text[at]) < 0xE0) continue;
    const char32_t code = CharacterAt(text, at).code;
    if (StandInFor(code) == code) continue;
    if (changed.empty()) changed = text;
    stand_in.clear();
    AppendCharacter(stand_in, StandInFor(code));
    changed.replace(at, stand_in.size(), stand_in);
  }
  return changed;
}

void FindMatches(const pcre2_code* code, std::string_view text, std::vector<Span>& matches) {
  const std::string changed = WithStandIns(text);
  const auto* subject =
      reinterpret_cast<PCRE2_SPTR>(changed.empty() ? text.data() : changed.data());
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (data == nullptr) throw std::bad_alloc();
  const PCRE2_SIZE* found = pcre2_get_ovector_pointer(data.get());

  size_t last_end = std::string_view::npos;
  for (size_t at = 0; at < text.size();) {
    const auto match = [&](uint32_t flags) {
      return pcre2_match(code, subject, text.size(), at, flags | PCRE2_NO_UTF_CHECK, data.get(),
                         nullptr);
    };
    int result = match(0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(PCRE2_NO_JIT);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) {
      Fail(GS_INVALID_ARGUMENT,
           "the tokenizer's pattern fails on the text: ", Pcre2Message(result));
    }
    if (found[1] == last_end) {  // An empty match where the last one ended does not count.
      at += CharacterAt(text, at).bytes;
    } else {
      matches.push_back({found[0], found[1]});
      at = last_end = found[1];
    }
  }
}

}  // namespace

Pattern LiteralPattern(const std::string& literal) {
  Require(!literal.empty(), "the pattern is empty");
  return [literal](std::string_view text, std::vector<Span>& matches) {
    for (size_t at = FindText(text, literal); at != std::string_view::npos;
         at = FindText(text, literal, at + literal.size())) {
      matches.push_back({at, at + literal.size()});
    }
  };
}

Pattern CharacterPattern(bool (*is_member)(char32_t)) {
  std::array<bool, 128> ascii{};
  for (char32_t code = 0; code < ascii.size(); ++code) ascii[code] = is_member(code);
  return [ascii, is_member](std::string_view text, std::vector<Span>& matches) {
    ForEachCharacter(text, [&](char32_t code, Span span) {
      if (code < ascii.size() ? ascii[code] : is_member(code)) matches.push_back(span);
    });
  };
}

Pattern RegexPattern(std::string_view expression, Dialect dialect) {
  constexpr size_t kMaxBytes = 16384;
  Require(expression.size() <= kMaxBytes, "a pattern is longer than ", kMaxBytes, " bytes");
  const auto compile = [&] {
    const uint32_t lines = dialect == Dialect::kRust ? PCRE2_DOLLAR_ENDONLY : PCRE2_MULTILINE;
    const std::string translated =
        "(*LF)(*LIMIT_HEAP=262144)" + Translator(expression, dialect).Translate();
    int error = 0;
    std::shared_ptr<pcre2_code> code = CompilePcre2(translated, lines, error);
    if (code == nullptr) Fail(GS_INVALID_ARGUMENT, Pcre2Message(error));
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // If this fails, matching is only slower.
    return code;
  };
  return [code = WithContext(compile, "the pattern ", expression)](std::string_view text,
                                                                   std::vector<Span>& matches) {
    FindMatches(code.get(), text, matches);
  };
}

}  // namespace gs::tokenizer
