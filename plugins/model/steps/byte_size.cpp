// Amounts of memory as people type and read them.
#include "steps/byte_size.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

namespace gs::model {
namespace {

constexpr std::string_view kUnitLetters = "KMGT";

// Zero for what is no unit.
double BytesInUnit(std::string unit) {
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
  if (unit.empty() || unit == "B") return 1;
  const size_t letter = kUnitLetters.find(unit[0]);
  const std::string rest = unit.substr(1);
  if (letter == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB")) return 0;
  return std::pow(rest == "B" ? 1000 : 1024, letter + 1);
}

}  // namespace

uint64_t BytesOption(const StepCall& call, const char* option) {
  const std::string text = call.Text(option);
  const char* end = text.data() + text.size();
  double number = 0;
  const char* unit = std::from_chars(text.data(), end, number).ptr;
  const double bytes = number * BytesInUnit({unit, end});
  std::string flag = option;
  std::ranges::replace(flag, '_', '-');
  Require(bytes >= 1 && bytes < 0x1p63, "--", flag, ": '", text,
          "' is not an amount of memory above zero, such as 65536, 512MiB or 2GB");
  return static_cast<uint64_t>(bytes);
}

std::string BytesText(uint64_t bytes) {
  if (bytes < 1024) return StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  size_t letter = 0;
  for (; amount >= 1024 && letter + 1 < kUnitLetters.size(); ++letter) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, kUnitLetters[letter]);
}

}  // namespace gs::model
