// The cells of a CSV's line, and the numbers in them, as spreadsheets and scripts write them.
#include "gearshift/io/csv_cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

namespace gs {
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

std::string Unquoted(std::string_view cell) {
  if (cell.size() < 2 || cell.front() != cell.back() || (cell[0] != '"' && cell[0] != '\'')) {
    return std::string(cell);
  }
  const std::string doubled(2, cell[0]);
  std::string text(TrimCell(cell.substr(1, cell.size() - 2)));
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.compare(i, 2, doubled) == 0) ++i;
    text[kept++] = text[i];
  }
  text.resize(kept);
  return text;
}

}  // namespace

std::string_view TrimCell(std::string_view cell) {
  constexpr std::array<std::string_view, 6> kBlanks = {" ",      "\t",     "\u00A0",
                                                       "\u200B", "\u3000", "\uFEFF"};
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (!cell.empty() && is_digit(cell.front()) && is_digit(cell.back())) return cell;
  for (size_t size = 0; size != cell.size();) {
    size = cell.size();
    for (const std::string_view blank : kBlanks) {
      if (cell.starts_with(blank)) cell.remove_prefix(blank.size());
      if (cell.ends_with(blank)) cell.remove_suffix(blank.size());
    }
  }
  return cell;
}

void SplitCells(std::string_view line, char separator, std::vector<std::string>& cells) {
  cells.clear();
  for (size_t start = 0, end = 0; start <= line.size(); start = end + 1) {
    bool is_quoted = false;
    for (end = start; end < line.size(); ++end) {
      const char c = line[end];
      if (c == '"') is_quoted = !is_quoted;
      if (!is_quoted && (c == separator || (separator == ' ' && c == '\t'))) break;
    }
    std::string_view cell = TrimCell(line.substr(start, end - start));
    if (cell.empty() && separator == ' ') continue;
    cells.push_back(Unquoted(cell));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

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

}  // namespace gs
