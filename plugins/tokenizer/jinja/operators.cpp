#include "jinja/operators.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"
#include "jinja/library.hpp"
#include "jinja/printing.hpp"
#include "jinja/strings.hpp"

namespace gs::jinja {
namespace {

Origin JointOrigin(const Value& a, const Value& b) {
  return a.origin() == Origin::kUser ? Origin::kUser : b.origin();
}

// whole(x, y, &result) returns whether it overflowed.
template <typename Whole, typename Real>
Value Calculate(const Value& a, const Value& b, const Whole& whole, const Real& real) {
  if (!a.is_whole() || !b.is_whole()) {
    const double x = a.number();
    return Value::Float(real(x, b.number()), JointOrigin(a, b));
  }
  int64_t result = 0;
  RequireSupport(!whole(a.integer(), b.integer(), &result), "an integer grows beyond 64 bits");
  return Value::Integer(result, JointOrigin(a, b));
}

bool IsListOrTuple(const Value& value) {
  return value.is_list(Flavour::kList) || value.is_list(Flavour::kTuple);
}

Value Concatenate(const Value& a, const Value& b) {
  MarkedText text;
  AppendStr(text, a);
  AppendStr(text, b);
  return Value(std::move(text));
}

Value Add(const Value& a, const Value& b) {
  if (a.is_text()) {
    if (!b.is_text()) b.Refuse("a string to add to a string");
    if (!a.is_markup() && !b.is_markup()) return Concatenate(a, b);
    return Concatenate(EscapedForHtml(a), EscapedForHtml(b)).AsMarkup();
  }
  if (IsListOrTuple(a)) {
    if (!b.is_list(a.flavour())) b.Refuse(a.type_name());
    std::vector<Value> items(a.list().begin(), a.list().end());
    items.insert(items.end(), b.list().begin(), b.list().end());
    return Value(std::move(items), a.flavour());
  }
  if (b.is_text()) a.Refuse("a string to add to a string");
  return Calculate(
      a, b, [](int64_t x, int64_t y, int64_t* sum) { return __builtin_add_overflow(x, y, sum); },
      std::plus<>());
}

Value Subtract(const Value& a, const Value& b) {
  return Calculate(
      a, b, [](int64_t x, int64_t y, int64_t* rest) { return __builtin_sub_overflow(x, y, rest); },
      std::minus<>());
}

Value Repeat(const Value& value, int64_t times) {
  const size_t size = value.is_text() ? value.text().size() : value.list().size();
  const auto count = static_cast<size_t>(std::clamp<int64_t>(times, 0, size == 0 ? 0 : INT32_MAX));
  if (value.is_text()) {
    tokenizer::RequireTextSize(size * count);
    MarkedText text;
    for (size_t i = 0; i < count; ++i) AppendStr(text, value);
    return Value(std::move(text));
  }
  RequireListSize(size * count);
  std::vector<Value> items;
  for (size_t i = 0; i < count; ++i) {
    items.insert(items.end(), value.list().begin(), value.list().end());
  }
  return Value(std::move(items), value.flavour());
}

Value Multiply(const Value& a, const Value& b) {
  if (a.is_text() || IsListOrTuple(a)) return Repeat(a, b.integer());
  if (b.is_text() || IsListOrTuple(b)) return Repeat(b, a.integer());
  return Calculate(
      a, b, [](int64_t x, int64_t y, int64_t* out) { return __builtin_mul_overflow(x, y, out); },
      std::multiplies<>());
}

void RequireDivisor(const Value& divisor) { Require(divisor.number() != 0, "it divides by zero"); }

Value Divide(const Value& a, const Value& b) {
  RequireDivisor(b);
  return Value::Float(a.number() / b.number(), JointOrigin(a, b));
}

// With the sign of the divisor.
template <typename Number>
Number FloorRemainder(Number truncated, Number divisor) {
  return truncated != 0 && (truncated < 0) != (divisor < 0) ? truncated + divisor : truncated;
}

Value FloorDivide(const Value& a, const Value& b) {
  RequireDivisor(b);
  const auto whole = [](int64_t x, int64_t y, int64_t* quotient) {
    if (y == -1) return __builtin_mul_overflow(x, y, quotient);
    *quotient = (x / y) - (FloorRemainder(x % y, y) != x % y ? 1 : 0);
    return false;
  };
  return Calculate(a, b, whole, [](double x, double y) {
    return std::round((x - FloorRemainder(std::fmod(x, y), y)) / y);
  });
}

Value Remainder(const Value& a, const Value& b) {
  if (a.is_text()) {
    return FormatWithPercents(a, b.is_list(Flavour::kTuple) ? b.list() : std::span(&b, 1));
  }
  RequireDivisor(b);
  const auto whole = [](int64_t x, int64_t y, int64_t* rest) {
    *rest = y == -1 ? 0 : FloorRemainder(x % y, y);
    return false;
  };
  return Calculate(a, b, whole,
                   [](double x, double y) { return FloorRemainder(std::fmod(x, y), y); });
}

Value Power(const Value& a, const Value& b) {
  const auto whole = [](int64_t base, int64_t exponent, int64_t* power) {
    for (*power = 1; exponent > 0; --exponent) {
      Spend(1);
      if (__builtin_mul_overflow(*power, base, power)) return true;
    }
    return false;
  };
  return Calculate(a, b.number() < 0 ? Value::Float(b.number(), b.origin()) : b, whole,
                   [](double x, double y) { return std::pow(x, y); });
}

bool IsIn(const Value& part, const Value& whole) {
  if (whole.is_text()) {
    SpendOnCopy(whole.text().size());
    return tokenizer::FindText(whole.view(), part.view()) != std::string_view::npos;
  }
  if (whole.kind() == Kind::kDict) {
    RequireKey(part);
    return whole.dict().Find(part) != nullptr;
  }
  if (!whole.is_defined()) return false;
  const std::span<const Value> items = whole.list();
  const auto found = std::find_if(items.begin(), items.end(),
                                  [&](const Value& item) { return Equal(item, part); });
  whole.Consume(std::min(static_cast<size_t>(found - items.begin()) + 1, items.size()));
  return found != items.end();
}

bool IsMore(const Value& a, const Value& b) { return Less(b, a); }
bool IsAtMost(const Value& a, const Value& b) { return Less(a, b) || Equal(a, b); }
bool IsAtLeast(const Value& a, const Value& b) { return Less(b, a) || Equal(a, b); }

template <bool (*kHolds)(const Value&, const Value&), bool kWanted = true>
Value Comparison(const Value& a, const Value& b) {
  return Value::Boolean(kHolds(a, b) == kWanted);
}

}  // namespace

Operator FindOperator(std::string_view sign) {
  static const std::map<std::string_view, Operator> kOperators = {
      {"+", Add},
      {"-", Subtract},
      {"*", Multiply},
      {"/", Divide},
      {"//", FloorDivide},
      {"%", Remainder},
      {"**", Power},
      {"~", Concatenate},
      {"==", Comparison<Equal>},
      {"!=", Comparison<Equal, false>},
      {"<", Comparison<Less>},
      {">", Comparison<IsMore>},
      {"<=", Comparison<IsAtMost>},
      {">=", Comparison<IsAtLeast>},
      {"in", Comparison<IsIn>},
      {"not in", Comparison<IsIn, false>}};
  return FindIn(kOperators, sign);
}

bool Less(const Value& a, const Value& b) {
  Spend(1);
  if (a.is_whole() && b.is_whole()) return a.integer() < b.integer();
  if (a.is_number()) return a.number() < b.number();
  if (a.is_text()) {
    SpendOnCopy(a.text().size());
    return a.view() < b.view();
  }
  if (!IsListOrTuple(a)) a.Refuse("something that has an order");
  if (!b.is_list(a.flavour())) b.Refuse(a.type_name());
  const std::span<const Value> x = a.list();
  const std::span<const Value> y = b.list();
  const auto [in_x, in_y] = std::mismatch(x.begin(), x.end(), y.begin(), y.end(), Equal);
  return in_y != y.end() && (in_x == x.end() || Less(*in_x, *in_y));
}

Value Sorted(const Value& items, const std::function<Value(const Value&)>& key_of, bool descends) {
  // A tree keeps equals in order, and stays safe when NaN makes the order inconsistent.
  const auto before = [descends](const Value& a, const Value& b) {
    return descends ? Less(b, a) : Less(a, b);
  };
  std::multimap<Value, Value, decltype(before)> by_key(before);
  const Value all = ItemsOf(items);
  for (const Value& item : all.list()) by_key.emplace(key_of(item), item);
  std::vector<Value> sorted;
  sorted.reserve(by_key.size());
  for (const auto& entry : by_key) sorted.push_back(entry.second);
  return Value(std::move(sorted));
}

}  // namespace gs::jinja
