// Counts as spreadsheets and scripts write them: 807392, 807392.0, 8.07392e+05, 807.392,0, ...
#include "dumps/csv_number.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include "dumps/counts.hpp"
#include "dumps/text.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

constexpr std::array<std::string_view, 8> kGroupMarks = {",", ".",      " ",      "'",
                                                         "_", "\u00A0", "\u202F", "\u2019"};

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// The cell as C writes it, if it has no other marks than this one and those between thousands.
std::optional<std::string> InPlainNotation(std::string_view cell, char decimal_mark) {
  std::string plain = cell.starts_with('-') ? "-" : "";
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::string_view first = TakeDigits(cell);
  plain += first;
  const auto* group = std::ranges::find_if(
      kGroupMarks, [&](std::string_view mark) { return cell.starts_with(mark); });
  if (group != kGroupMarks.end() && !cell.starts_with(decimal_mark)) {
    if (first.empty() || first.size() > 3 || first.starts_with('0')) return std::nullopt;
    while (cell.starts_with(*group)) {
      cell.remove_prefix(group->size());
      const std::string_view digits = TakeDigits(cell);
      if (digits.size() != 3) return std::nullopt;
      plain += digits;
    }
    if (!cell.empty() && !cell.starts_with(decimal_mark)) return std::nullopt;
  }
  if (cell.starts_with(decimal_mark)) {
    plain += '.';
    cell.remove_prefix(1);
  } else if (first.empty()) {
    return std::nullopt;
  }
  return plain.append(cell);
}

// A long double tells 2^53 + 1 from 2^53.
std::optional<long double> ParseNumber(std::string_view cell, char decimal_mark) {
  uint64_t whole = 0;
  if (const auto [end, error] = std::from_chars(cell.begin(), cell.end(), whole);
      error == std::errc() && end == cell.end()) {
    return whole;
  }
  const std::optional<std::string> plain = InPlainNotation(cell, decimal_mark);
  if (!plain) return std::nullopt;
  long double value = 0;
  const char* last = plain->data() + plain->size();
  const auto [end, error] = std::from_chars(plain->data(), last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

}  // namespace

bool IsNumber(std::string_view cell) { return ParseNumber(cell, '.') || ParseNumber(cell, ','); }

char ProvenDecimalMark(std::string_view cell) {
  if (cell.find_first_of(".,") == std::string_view::npos) return 0;
  const bool with_point = ParseNumber(cell, '.').has_value();
  if (with_point == ParseNumber(cell, ',').has_value()) return 0;
  return with_point ? '.' : ',';
}

bool IsAmbiguousNumber(std::string_view cell) {
  return cell.find_first_of(".,") != std::string_view::npos && ParseNumber(cell, '.') &&
         ParseNumber(cell, ',');
}

double ParseCount(std::string_view cell, char decimal_mark) {
  const std::optional<long double> value = ParseNumber(cell, decimal_mark);
  if (value && *value >= 0 && *value <= kMaxCount) return std::abs(static_cast<double>(*value));
  Require(!cell.empty(), "the cell is empty; write 0 for no load");
  if (!value) {
    Fail(GS_INVALID_ARGUMENT, Excerpt(cell), " is not a number",
         IsNumber(cell) ? StrCat(" where the decimal mark is \"", decimal_mark, '"') : "");
  }
  Fail(GS_INVALID_ARGUMENT, "the count ", Excerpt(cell),
       *value < 0 ? " is negative" : " is above the limit of 2^53");
}

}  // namespace gs::hotspot
