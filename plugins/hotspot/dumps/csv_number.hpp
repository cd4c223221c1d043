// Counts as spreadsheets and scripts write them: 807392, 807392.0, 8.07392e+05, 807.392,0, ...
#pragma once

#include <string_view>

namespace gs::hotspot {

// Whether a cell is a number, with either decimal mark and any sign.
bool IsNumber(std::string_view cell);

// The decimal mark that a cell proves its file to use, or 0. "1.234" proves nothing.
char ProvenDecimalMark(std::string_view cell);

// Whether the decimal mark makes a difference of a thousand to this cell.
bool IsAmbiguousNumber(std::string_view cell);

// Throws the cause, without a place, for anything but a number from 0 to kMaxCount.
double ParseCount(std::string_view cell, char decimal_mark);

}  // namespace gs::hotspot
