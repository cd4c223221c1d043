// Reads a trace's decimal times exactly.
#include "traces/microseconds.hpp"

#include <algorithm>
#include <charconv>

#include "traces/timeline.hpp"

namespace gs::hotspot {
namespace {

// Removes "e-3" from the end of the text.
std::optional<int> TakeExponent(std::string_view& text) {
  const auto letter = std::ranges::find_if(text, [](char c) { return c == 'e' || c == 'E'; });
  if (letter == text.end()) return 0;
  std::string_view digits(letter + 1, text.end());
  text = {text.begin(), letter};
  if (digits.starts_with('+')) digits.remove_prefix(1);
  int16_t exponent = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return exponent;
}

}  // namespace

std::optional<int64_t> MicrosecondsToNs(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const std::optional<int> exponent = TakeExponent(text);
  if (!exponent || text.empty() || text == ".") return std::nullopt;

  const size_t point = std::min(text.find('.'), text.size());
  int64_t whole_digits = static_cast<int64_t>(point) + *exponent + 3;  // Those not yet taken.
  int64_t ns = 0;
  for (size_t at = 0; at < text.size() || (whole_digits > 0 && ns != 0); ++at) {
    if (at == point) continue;
    const int digit = at < text.size() ? text[at] - '0' : 0;
    if (digit < 0 || digit > 9) return std::nullopt;
    if (whole_digits > 0) {
      if (ns > kMaxTraceNs / 10) return std::nullopt;
      ns = ns * 10 + digit;
    } else if (whole_digits == 0 && digit >= 5) {
      ++ns;
    }
    --whole_digits;
  }
  if (ns > kMaxTraceNs) return std::nullopt;
  return negative ? -ns : ns;
}

}  // namespace gs::hotspot
