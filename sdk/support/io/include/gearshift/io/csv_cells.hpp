// The cells of a CSV's line, and the numbers in them, as spreadsheets and scripts write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gs {

// The last stands for any run of spaces and tabs.
inline constexpr std::string_view kCellSeparators = "\t;,| ";

std::string_view TrimCell(std::string_view cell);

// Cells are trimmed and unquoted, and the empty ones at the end are dropped.
void SplitCells(std::string_view line, char separator, std::vector<std::string>& cells);

// Other marks may part the thousands. A long double tells 2^53 + 1 from 2^53.
std::optional<long double> ParseNumber(std::string_view cell, char decimal_mark);

}  // namespace gs
