// Numbers in options and other short texts, whatever the locale.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "gearshift/cpp/host.hpp"

namespace gs {

// Nothing unless all of the text is one decimal number that the type can hold.
template <typename Number>
std::optional<Number> NumberFromText(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// The shortest text that reads back as the same number.
template <typename Number>
std::string NumberToText(Number number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

// Nothing if the option is absent. Any value but a number within the limits is refused.
template <typename Number>
std::optional<Number> FindNumberOption(gs_options options, std::string_view name, Number least,
                                       Number most = std::numeric_limits<Number>::max()) {
  const std::string_view text = FindOption(options, name);
  if (text.empty()) return std::nullopt;
  const std::optional<Number> number = NumberFromText<Number>(text);
  if (number && *number >= least && *number <= most) return number;
  Fail(GS_INVALID_ARGUMENT, "option ", name, ": '", text, "' is not a ",
       std::integral<Number> ? "whole " : "", "number from ", NumberToText(least), " to ",
       NumberToText(most));
}

}  // namespace gs
