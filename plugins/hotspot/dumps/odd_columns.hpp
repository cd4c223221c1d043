// Finds columns and rows that are no load in a table without names. Each function says what it
// found and what to do about it, or returns nothing.
#pragma once

#include <span>
#include <string>

namespace gs::hotspot {

struct LoadTable {
  std::span<const double> cells;
  size_t rows = 0;
  size_t columns = 0;
};

// A step, a token count, a total or the shared expert is the same in every layer.
std::string DescribeSteadyEdge(const LoadTable& table);

std::string DescribeRowOfTotals(const LoadTable& table);

// For rows that do not add up alike: a list of records, a column of row numbers, or a transpose.
std::string DescribeOtherLayout(const LoadTable& table);

}  // namespace gs::hotspot
