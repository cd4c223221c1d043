#include "jinja/strings.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <set>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "jinja/budget.hpp"
#include "jinja/library.hpp"
#include "jinja/printing.hpp"
#include "unicode/characters.hpp"

namespace gs::jinja {
namespace {

using tokenizer::AppendCharacter;
using tokenizer::CharacterAt;
using tokenizer::ForEachCharacter;

// A search from the end is one from the start, in reversed bytes.
std::vector<Span> Occurrences(std::string_view text, std::string_view part, size_t most,
                              bool from_end) {
  if (from_end) {
    std::vector<Span> found = Occurrences(std::string(text.rbegin(), text.rend()),
                                          std::string(part.rbegin(), part.rend()), most, false);
    for (Span& span : found) span = {text.size() - span.end, text.size() - span.begin};
    std::reverse(found.begin(), found.end());
    return found;
  }
  Spend((text.size() + part.size()) / 16);
  std::vector<Span> found;
  for (size_t at = tokenizer::FindText(text, part);
       at != std::string_view::npos && found.size() < most;) {
    Spend(4);
    found.push_back({at, at + part.size()});
    if (at == text.size()) break;
    at = tokenizer::FindText(text, part,
                             at + (part.empty() ? CharacterAt(text, at).bytes : part.size()));
  }
  return found;
}

std::vector<Span> RunsOfSpace(std::string_view text, Span within, size_t most, bool from_end) {
  SpendOnScan(text.size());
  std::vector<Span> runs;
  ForEachCharacter(text, [&](char32_t code, Span span) {
    if (span.begin < within.begin || span.end > within.end || !IsPythonSpace(code)) return;
    if (runs.empty() || runs.back().end != span.begin) runs.push_back(span);
    runs.back().end = span.end;
  });
  if (from_end && runs.size() > most)
    runs.erase(runs.begin(), runs.end() - static_cast<ptrdiff_t>(most));
  runs.resize(std::min(runs.size(), most));
  return runs;
}

bool HasCase(char32_t code) {
  const utf8proc_category_t kind = utf8proc_category(static_cast<int32_t>(code));
  return kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LT;
}

// A small letter that folds to several, as ß does, has their capitals.
void AppendUppercase(std::string& out, char32_t code) {
  const auto letter = static_cast<int32_t>(code);
  std::array<int32_t, 4> folded{};
  const auto count = utf8proc_decompose_char(letter, folded.data(), std::ssize(folded),
                                             UTF8PROC_CASEFOLD, nullptr);
  const bool expands = count > 1 && utf8proc_category(letter) != UTF8PROC_CATEGORY_LU;
  if (!expands) folded[0] = letter;
  for (const int32_t each : std::span(folded).first(expands ? static_cast<size_t>(count) : 1)) {
    AppendCharacter(out, static_cast<char32_t>(utf8proc_toupper(each)));
  }
}

bool WantsCapital(Casing casing, bool is_first, char32_t previous) {
  if (casing == Casing::kLower) return false;
  if (casing == Casing::kUpper || is_first) return true;
  if (casing == Casing::kTitleMethod) return !HasCase(previous);
  return casing == Casing::kTitleFilter &&
         (IsPythonSpace(previous) ||
          std::u32string_view(U"-({[<").find(previous) != std::string_view::npos);
}

Value FieldOf(std::string_view field, const Arguments& given, size_t& next) {
  RequireSupport(field.find_first_of(":!.[") == std::string_view::npos, "the field {", field,
                 "} of format is not supported");
  for (const auto& [name, value] : given.named) {
    Spend(1);
    if (name.view() == field) return value;
  }
  const size_t index = field.empty() ? next++ : NumberFromText<size_t>(field).value_or(SIZE_MAX);
  Require(index < given.positional.size(), "format has no argument for {", field, "}");
  return given.positional[index];
}

}  // namespace

bool IsPythonSpace(char32_t code) {
  return tokenizer::IsWhiteSpace(code) || (code >= 0x1C && code <= 0x1F);
}

Value Stripped(const Value& text, const Value& characters, bool left, bool right) {
  std::set<char32_t> listed;
  if (characters.is_given()) {
    Spend(characters.text().size());
    ForEachCharacter(characters.view(), [&](char32_t code, Span) { listed.insert(code); });
  }
  const Span kept = tokenizer::Trimmed(text.view(), left, right, [&](char32_t code) {
    Spend(1);
    return characters.is_given() ? listed.contains(code) : IsPythonSpace(code);
  });
  if (kept.size() == text.text().size()) return text;
  return Value(text.text().Slice(kept)).AsMarkup(text.is_markup());
}

std::vector<Value> SplitText(const Value& text, const Value& separator, int64_t most,
                             bool from_end) {
  const std::string_view bytes = text.view();
  const size_t limit = most < 0 ? SIZE_MAX : static_cast<size_t>(most);
  Span within{0, bytes.size()};
  std::vector<Span> cuts;
  if (separator.is_given()) {
    Require(!separator.view().empty(), "the separator is empty");
    cuts = Occurrences(bytes, separator.view(), limit, from_end);
  } else {
    within = tokenizer::Trimmed(bytes, !from_end, from_end, IsPythonSpace);
    cuts = RunsOfSpace(bytes, within, limit, from_end);
  }
  RequireListSize(cuts.size());
  cuts.push_back({within.end, within.end});
  std::vector<Value> pieces;
  size_t begin = within.begin;
  for (const Span cut : cuts) {
    if (separator.is_given() || cut.begin > begin) {
      pieces.emplace_back(text.text().Slice({begin, cut.begin}));
    }
    begin = cut.end;
  }
  return pieces;
}

std::vector<Value> SplitLines(const Value& text, bool keeps_ends) {
  constexpr std::u32string_view kEnds = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  const std::string_view bytes = text.view();
  SpendOnScan(bytes.size());
  std::vector<Value> lines;
  size_t begin = 0;
  ForEachCharacter(bytes, [&](char32_t code, Span end) {
    if (end.begin < begin || kEnds.find(code) == std::string_view::npos) return;
    if (bytes.substr(end.begin, 2) == "\r\n") ++end.end;
    lines.emplace_back(text.text().Slice({begin, keeps_ends ? end.end : end.begin}));
    begin = end.end;
  });
  if (begin < bytes.size()) lines.emplace_back(text.text().Slice({begin, bytes.size()}));
  return lines;
}

Value Joined(const Value& separator, std::span<const Value> items) {
  MarkedText joined;
  for (const Value& item : items) {
    if (&item != items.data()) AppendStr(joined, separator);
    AppendStr(joined, item);
  }
  return Value(std::move(joined));
}

Value Replaced(const Value& text, const Value& old, const Value& with, int64_t most) {
  const size_t limit = most < 0 ? SIZE_MAX : static_cast<size_t>(most);
  const MarkedText& replacement = with.text();
  MarkedText result;
  size_t copied = 0;
  for (const Span found : Occurrences(text.view(), old.view(), limit, false)) {
    result.Append(text.text(), {copied, found.begin});
    result.Append(replacement);
    copied = found.end;
  }
  result.Append(text.text(), {copied, text.text().size()});
  return Value(std::move(result));
}

Value EscapedForHtml(const Value& value) {
  if (value.is_markup()) return value;
  MarkedText text = Str(value).text();
  Spend(text.size());
  tokenizer::MapCharacters(text, [](char32_t code, std::string& out) {
    constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
    if (const size_t at = std::u32string_view(U"&<>'\"").find(code); at != std::string_view::npos) {
      out += kEntities[at];
    } else {
      AppendCharacter(out, code);
    }
  });
  return Value(std::move(text)).AsMarkup();
}

Value Recased(const Value& text, Casing casing) {
  const std::string_view bytes = text.view();
  Spend(bytes.size());
  MarkedText result = text.text();
  size_t next = 0;
  char32_t previous = 0;
  tokenizer::MapCharacters(result, [&](char32_t code, std::string& out) {
    const bool is_first = next == 0;
    next += CharacterAt(bytes, next).bytes;
    if (WantsCapital(casing, is_first, previous)) {
      AppendUppercase(out, code);
    } else if (code == U'Σ' && HasCase(previous) &&
               (next == bytes.size() || !HasCase(CharacterAt(bytes, next).code))) {
      AppendCharacter(out, U'ς');
    } else {
      tokenizer::AppendLowercase(out, code);
    }
    previous = code;
  });
  return Value(std::move(result));
}

Value FormatWithPercents(const Value& format, std::span<const Value> values) {
  const std::string_view bytes = format.view();
  MarkedText out;
  size_t copied = 0;
  for (size_t at = bytes.find('%'); at != std::string_view::npos; at = bytes.find('%', copied)) {
    Spend(1);
    const std::string_view field = bytes.substr(at, 2);
    out.Append(format.text(), {copied, field == "%%" ? at + 1 : at});
    copied = at + field.size();
    if (field == "%%") continue;
    Require(!values.empty(), "the format has more fields than arguments");
    if (field == "%r") {
      AppendRepr(out, values.front());
    } else {
      RequireSupport(field == "%s" || field == "%d" || field == "%i",
                     "of the fields of a format, only %s, %d and %r are supported");
      AppendStr(out, field == "%s" ? values.front() : Truncated(values.front()));
    }
    values = values.subspan(1);
  }
  Require(values.empty(), "the format has fewer fields than arguments");
  out.Append(format.text(), {copied, bytes.size()});
  return Value(std::move(out));
}

Value FormatWithBraces(const Value& format, const Arguments& given) {
  const std::string_view bytes = format.view();
  SpendOnScan(bytes.size());
  MarkedText out;
  size_t copied = 0;
  size_t next = 0;
  for (size_t at = bytes.find_first_of("{}"); at != std::string_view::npos;
       at = bytes.find_first_of("{}", copied)) {
    const bool is_doubled = bytes.substr(at + 1).starts_with(bytes[at]);
    const size_t close = is_doubled ? at + 1 : bytes.find('}', at);
    Require(close != at && close != std::string_view::npos, "the format has a single brace");
    out.Append(format.text(), {copied, is_doubled ? at + 1 : at});
    if (!is_doubled) AppendStr(out, FieldOf(tokenizer::Cut(bytes, {at + 1, close}), given, next));
    copied = close + 1;
  }
  out.Append(format.text(), {copied, bytes.size()});
  return Value(std::move(out));
}

}  // namespace gs::jinja
