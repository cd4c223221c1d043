// A number with a given count of decimals is an integer, with a point put into it.
#include "schema/numbers.hpp"

#include <algorithm>
#include <ranges>

namespace gs::text {
namespace {

constexpr size_t kIntegerDigits = 18;
constexpr size_t kDecimalDigits = 15;  // Dividing so few by a power of ten rounds as a parser does.

constexpr int64_t PowerOfTen(size_t power) { return power == 0 ? 1 : 10 * PowerOfTen(power - 1); }

void AddMagnitudes(Grammar& grammar, Grammar::Node from, Grammar::Node to, int64_t low,
                   int64_t high, size_t decimals) {
  for (size_t length = decimals + 1; length <= kIntegerDigits; ++length) {
    const int64_t first = std::max(low, length == decimals + 1 ? 0 : PowerOfTen(length - 1));
    const int64_t last = std::min(high, PowerOfTen(length) - 1);
    if (first > last) continue;
    const auto add_digits = [&](Grammar::Node before, Grammar::Node after, size_t place, int least,
                                int most) {
      if (place == length - decimals) before = grammar.AfterText(before, ".");
      grammar.Bytes(before, '0' + least, '0' + most, after);
    };
    grammar.Numerals(from, to, static_cast<uint64_t>(first), static_cast<uint64_t>(last), 10,
                     length, add_digits);
  }
}

}  // namespace

void AddNumbers(Grammar& grammar, Grammar::Node from, Grammar::Node to, const NumberRange& range,
                bool only_integers) {
  const Grammar::Node negative = grammar.AfterText(from, "-");
  for (size_t decimals = 0; decimals < (only_integers ? 1 : kDecimalDigits); ++decimals) {
    const int64_t limit = PowerOfTen(only_integers ? kIntegerDigits : kDecimalDigits);
    const auto value_of = [&](int64_t digits) -> long double {
      if (decimals == 0) return static_cast<long double>(digits);
      return static_cast<double>(digits) / static_cast<double>(PowerOfTen(decimals));
    };
    const auto count_while = [&](const auto& holds) {
      const auto all = std::views::iota(1 - limit, limit);
      return static_cast<int64_t>(std::ranges::partition_point(all, holds, value_of) - all.begin());
    };
    const int64_t low =
        1 - limit + count_while([&](long double x) { return x < range.least || x <= range.above; });
    const int64_t high =
        count_while([&](long double x) { return x <= range.most && x < range.below; }) - limit;
    AddMagnitudes(grammar, from, to, low, high, decimals);
    AddMagnitudes(grammar, negative, to, std::max<int64_t>(-high, 1), -low, decimals);
  }
}

}  // namespace gs::text
