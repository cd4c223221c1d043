#include "jinja/printing.hpp"

#include <utf8proc.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"
#include "jinja/operators.hpp"

namespace gs::jinja {
namespace {

void Punctuate(MarkedText& out, std::string_view marks) {
  SpendOnScan(marks.size());
  out.Append(marks, Origin::kUser);
}

std::string FloatText(double number) {
  if (std::isnan(number)) return "nan";
  const double size = std::abs(number);
  const bool is_plain = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 40> buffer{};
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::string text(buffer.data(),
                   std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, format).ptr);
  if (is_plain && text.find('.') == std::string::npos) text += ".0";
  return text;
}

std::string NumberText(const Value& value) {
  if (value.is_whole()) return std::to_string(value.integer());
  return value.digits().empty() ? FloatText(value.number()) : std::string(value.digits());
}

std::string HexEscape(char letter, int digits, char32_t code) {
  std::array<char, 16> buffer{};
  std::snprintf(buffer.data(), buffer.size(), "\\%c%0*x", letter, digits,
                static_cast<unsigned>(code));
  return buffer.data();
}

// escape(code) is empty for a character that stands for itself.
template <typename Escape>
void AppendQuoted(MarkedText& out, const MarkedText& text, char quote, const Escape& escape) {
  SpendOnScan(text.size());
  Punctuate(out, {&quote, 1});
  size_t copied = 0;
  tokenizer::ForEachCharacter(text.bytes(), [&](char32_t code, Span span) {
    std::string escaped;
    if (code == '\\' || code == static_cast<char32_t>(quote)) {
      escaped = {'\\', static_cast<char>(code)};
    } else if (code == '\n' || code == '\r' || code == '\t') {
      escaped = code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else if (code < ' ' || code > '~') {
      escaped = escape(code);
    }
    if (escaped.empty()) return;
    out.Append(text, {copied, span.begin});
    Punctuate(out, escaped);
    copied = span.end;
  });
  out.Append(text, {copied, text.size()});
  Punctuate(out, {&quote, 1});
}

std::string ReprEscape(char32_t code) {
  const utf8proc_category_t kind = utf8proc_category(static_cast<int32_t>(code));
  if (kind != UTF8PROC_CATEGORY_CN && kind < UTF8PROC_CATEGORY_ZS) return {};
  if (code < 0x100) return HexEscape('x', 2, code);
  return code < 0x10000 ? HexEscape('u', 4, code) : HexEscape('U', 8, code);
}

std::string JsonEscape(char32_t code, bool is_ascii) {
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code >= ' ' && !is_ascii) return {};
  if (code < 0x10000) return HexEscape('u', 4, code);
  return HexEscape('u', 4, 0xD7C0 + (code >> 10)) + HexEscape('u', 4, 0xDC00 + (code & 0x3FF));
}

void AppendListRepr(MarkedText& out, const Value& value) {
  const bool is_tuple = value.is_list(Flavour::kTuple);
  if (!is_tuple && !value.is_list(Flavour::kList)) value.Refuse("something to print");
  Punctuate(out, is_tuple ? "(" : "[");
  for (const Value& item : value.list()) {
    if (&item != value.list().data()) Punctuate(out, ", ");
    AppendRepr(out, item);
  }
  if (is_tuple && value.list().size() == 1) Punctuate(out, ",");
  Punctuate(out, is_tuple ? ")" : "]");
}

void AppendDictRepr(MarkedText& out, const Dict& dict) {
  Punctuate(out, "{");
  for (const auto& item : dict.items()) {
    if (&item != dict.items().data()) Punctuate(out, ", ");
    AppendRepr(out, item.first);
    Punctuate(out, ": ");
    AppendRepr(out, item.second);
  }
  Punctuate(out, "}");
}

class JsonWriter {
 public:
  JsonWriter(MarkedText& out, const JsonStyle& style) : out_(out), style_(style) {}

  void Write(const Value& value) {
    if (value.is_text()) {
      AppendQuoted(out_, value.text(), '"',
                   [&](char32_t code) { return JsonEscape(code, style_.is_ascii); });
    } else if (value.is_list(Flavour::kList) || value.is_list(Flavour::kTuple)) {
      WriteAll("[", "]", value.list(), [&](const Value& item) { Write(item); });
    } else if (value.kind() == Kind::kDict) {
      WriteDict(value);
    } else {
      Punctuate(out_, Scalar(value));
    }
  }

 private:
  static std::string Scalar(const Value& value) {
    if (value.kind() == Kind::kNone) return "null";
    if (value.kind() == Kind::kBoolean) return value.is_true() ? "true" : "false";
    if (!value.is_number()) value.Refuse("something that JSON can hold");
    if (std::isnan(value.number())) return "NaN";
    if (std::isinf(value.number())) return value.number() > 0 ? "Infinity" : "-Infinity";
    return NumberText(value);
  }

  void WriteDict(const Value& dict) {
    Value keys = ItemsOf(dict);
    if (style_.sorts_keys) keys = Sorted(keys, [](const Value& key) { return key; }, false);
    WriteAll("{", "}", keys.list(), [&](const Value& key) {
      Write(key.is_text() ? key : Value(Scalar(key), Origin::kUser));
      Punctuate(out_, style_.after_key);
      Write(ItemOf(dict, key));
    });
  }

  template <typename WriteItem>
  void WriteAll(std::string_view open, std::string_view close, std::span<const Value> items,
                const WriteItem& write) {
    Punctuate(out_, open);
    ++depth_;
    for (const Value& item : items) {
      if (&item != items.data()) Punctuate(out_, style_.after_item);
      StartLine();
      write(item);
    }
    --depth_;
    if (!items.empty()) StartLine();
    Punctuate(out_, close);
  }

  void StartLine() {
    if (!style_.indent) return;
    Punctuate(out_, "\n");
    for (int level = 0; level < depth_; ++level) Punctuate(out_, *style_.indent);
  }

  MarkedText& out_;
  const JsonStyle& style_;
  int depth_ = 0;
};

}  // namespace

void AppendStr(MarkedText& out, const Value& value) {
  if (value.is_text()) {
    SpendOnCopy(value.text().footprint());
    out.Append(value.text());
  } else if (value.is_defined()) {
    AppendRepr(out, value);
  }
}

void AppendRepr(MarkedText& out, const Value& value) {
  Spend(2);
  if (value.is_text()) {
    const bool has_single = value.view().find('\'') != std::string_view::npos;
    const bool has_double = value.view().find('"') != std::string_view::npos;
    if (value.is_markup()) Punctuate(out, "Markup(");
    AppendQuoted(out, value.text(), has_single && !has_double ? '"' : '\'', ReprEscape);
    if (value.is_markup()) Punctuate(out, ")");
  } else if (value.kind() == Kind::kBoolean) {
    out.Append(value.is_true() ? "True" : "False", value.origin());
  } else if (value.is_number()) {
    out.Append(NumberText(value), value.origin());
  } else if (value.kind() == Kind::kDict) {
    AppendDictRepr(out, value.dict());
  } else if (value.is_given()) {
    AppendListRepr(out, value);
  } else {
    Punctuate(out, value.is_defined() ? "None" : "Undefined");
  }
}

Value Str(const Value& value) {
  if (value.is_text()) return value;
  MarkedText text;
  AppendStr(text, value);
  return Value(std::move(text));
}

void AppendJson(MarkedText& out, const Value& value, const JsonStyle& style) {
  JsonWriter(out, style).Write(value);
}

}  // namespace gs::jinja
