// Rows of text, lined up for a terminal.
#include "gearshift/io/columns.hpp"

#include <algorithm>

#include "gearshift/io/printable.hpp"

namespace gs {
namespace {

// In characters of UTF-8.
size_t DisplayWidth(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string AlignColumns(const std::vector<std::vector<std::string>>& rows,
                         const std::vector<bool>& align_right) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], DisplayWidth(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t padding = widths[i] - DisplayWidth(row[i]);
      const size_t before = i < align_right.size() && align_right[i] ? padding : 0;
      line.append(before, ' ').append(Printable(row[i])).append(padding - before + 2, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace gs
