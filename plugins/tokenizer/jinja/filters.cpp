// The filters of single values. Those that iterate are in list_filters.cpp.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "jinja/budget.hpp"
#include "jinja/json.hpp"
#include "jinja/library.hpp"
#include "jinja/operators.hpp"
#include "jinja/printing.hpp"
#include "jinja/strings.hpp"

namespace gs::jinja {
namespace {

Value DefaultFilter(const Value& value, const Arguments& given) {
  const auto [otherwise, if_false] = given.Bind({"default_value", "boolean"});
  if (if_false.is_true() ? value.is_true() : value.is_defined()) return value;
  return given.positional.empty() && !otherwise.is_defined() ? Value(MarkedText()) : otherwise;
}

Value LengthFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  return Value::Integer(static_cast<int64_t>(LengthOf(value)));
}

template <Value (*kChange)(const Value&)>
Value PlainFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  return kChange(value);
}

Value MarkedSafe(const Value& value) { return Str(value).AsMarkup(); }

Value Absolute(const Value& value) {
  return value.number() < 0 ? FindOperator("-")(Value::Integer(0), value) : value;
}

// Jinja2 lacks it, but DeepSeek's templates use it for arguments that come as text.
Value ReadFromJson(const Value& text) {
  Spend(text.text().size());
  return ParseJson(text.view(), text.text().OriginOf({0, text.text().size()}));
}

template <Casing kCasing>
Value CaseFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  return Recased(Str(value), kCasing);
}

Value TrimFilter(const Value& value, const Arguments& given) {
  return Stripped(Str(value), given.Only("chars"), true, true);
}

Value ReplaceFilter(const Value& value, const Arguments& given) {
  const auto [old, with, most] = given.Bind({"old", "new", "count"});
  return Replaced(Str(value), Str(old), Str(with), IntegerOr(most, -1));
}

Value FormatFilter(const Value& value, const Arguments& given) {
  RequireSupport(given.named.empty(), "the filter format with named arguments is not supported");
  return FormatWithPercents(Str(value), given.positional);
}

// A string, or a number of spaces.
Value IndentOf(const Value& width) {
  return width.is_text() ? width : FindOperator("*")(Value(" ", Origin::kTrusted), width);
}

Value IndentFilter(const Value& value, const Arguments& given) {
  const auto [width, first, blank] = given.Bind({"width", "first", "blank"});
  const Value indent = IndentOf(width.is_defined() ? width : Value::Integer(4));
  const std::vector<Value> lines =
      SplitLines(FindOperator("+")(value, Value("\n", Origin::kTrusted)), false);
  MarkedText out;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) out.Append("\n", value.text().OriginOf({0, value.text().size()}));
    if (is_first ? first.is_true() : blank.is_true() || line.is_true()) AppendStr(out, indent);
    AppendStr(out, line);
  }
  return Value(std::move(out));
}

Value ToJsonFilter(const Value& value, const Arguments& given) {
  const auto [ascii, indent, separators, sorts] =
      given.Bind({"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style{.is_ascii = ascii.is_true(), .sorts_keys = sorts.is_true()};
  if (indent.is_given()) {
    style.indent = IndentOf(indent).view();
    style.after_item = ",";
  }
  if (separators.is_given()) {
    Require(separators.list().size() == 2, "tojson takes two separators");
    style.after_item = separators.list()[0].view();
    style.after_key = separators.list()[1].view();
  }
  SpendOnCopy(style.after_item.size() + style.after_key.size() + style.indent.value_or("").size());
  MarkedText out;
  AppendJson(out, value, style);
  return Value(std::move(out));
}

// None unless the value is a number, or a text that spells one.
Value NumberIn(const Value& value) {
  if (!value.is_defined()) value.Refuse("a number");
  if (!value.is_text()) return value.is_number() ? value : Value::None();
  const Value stripped = Stripped(value, {}, true, true);
  const std::string_view text = stripped.view().substr(stripped.view().starts_with('+') ? 1 : 0);
  SpendOnScan(text.size());
  const Origin origin = value.text().OriginOf({0, value.text().size()});
  if (const auto whole = NumberFromText<int64_t>(text)) return Value::Integer(*whole, origin);
  if (const auto real = NumberFromText<double>(text)) return Value::Float(*real, origin);
  return Value::None();
}

Value IntFilter(const Value& value, const Arguments& given) {
  const Value otherwise = given.Only("default");
  const Value number = NumberIn(value);
  if (number.is_given() && std::isfinite(number.number())) return Truncated(number);
  return otherwise.is_defined() ? otherwise : Value::Integer(0);
}

Value FloatFilter(const Value& value, const Arguments& given) {
  const Value otherwise = given.Only("default");
  const Value number = NumberIn(value);
  if (number.is_given()) return Value::Float(number.number(), number.origin());
  return otherwise.is_defined() ? otherwise : Value::Float(0);
}

Value RoundFilter(const Value& value, const Arguments& given) {
  const auto [precision, method] = given.Bind({"precision", "method"});
  const int64_t digits = IntegerOr(precision, 0);
  RequireSupport(digits >= 0 && digits <= 20, "round supports a precision from 0 to 20");
  double number = value.number();
  if (method.is_given() && method.view() != "common") {
    Require(method.view() == "ceil" || method.view() == "floor", "round has no such method");
    const double scale = std::pow(10, digits);
    number =
        (method.view() == "ceil" ? std::ceil(number * scale) : std::floor(number * scale)) / scale;
    return Value::Float(number, value.origin());
  }
  if (value.is_whole()) return value;
  // Python rounds the exact decimal value, as printing does.
  std::array<char, 340> text{};
  const char* end = std::to_chars(text.data(), text.data() + text.size(), number,
                                  std::chars_format::fixed, static_cast<int>(digits))
                        .ptr;
  std::from_chars(text.data(), end, number);
  return Value::Float(number, value.origin());
}

}  // namespace

Value Truncated(const Value& number) {
  if (number.is_whole()) return Value::Integer(number.integer(), number.origin());
  RequireSupport(std::abs(number.number()) < 0x1p63, "an integer grows beyond 64 bits");
  return Value::Integer(static_cast<int64_t>(number.number()), number.origin());
}

Filter FindFilter(std::string_view name) {
  static const std::map<std::string_view, Filter> kFilters = {
      {"abs", PlainFilter<Absolute>},
      {"capitalize", CaseFilter<Casing::kCapitalized>},
      {"count", LengthFilter},
      {"d", DefaultFilter},
      {"default", DefaultFilter},
      {"e", PlainFilter<EscapedForHtml>},
      {"escape", PlainFilter<EscapedForHtml>},
      {"float", FloatFilter},
      {"format", FormatFilter},
      {"from_json", PlainFilter<ReadFromJson>},
      {"indent", IndentFilter},
      {"int", IntFilter},
      {"length", LengthFilter},
      {"lower", CaseFilter<Casing::kLower>},
      {"replace", ReplaceFilter},
      {"round", RoundFilter},
      {"safe", PlainFilter<MarkedSafe>},
      {"string", PlainFilter<Str>},
      {"title", CaseFilter<Casing::kTitleFilter>},
      {"tojson", ToJsonFilter},
      {"trim", TrimFilter},
      {"upper", CaseFilter<Casing::kUpper>}};
  const Filter found = FindIn(kFilters, name);
  return found != nullptr ? found : FindListFilter(name);
}

}  // namespace gs::jinja
