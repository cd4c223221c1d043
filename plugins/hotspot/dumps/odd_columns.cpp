// Finds columns and rows that are no load in a table without names.
#include "dumps/odd_columns.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "dumps/number_survey.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

using TableColumn = std::vector<double>;

constexpr size_t kWidestRecord = 8;
constexpr size_t kFewestTellingRows = 6;
constexpr size_t kMoreRowsThanLayers = 257;

TableColumn ColumnOf(const LoadTable& table, size_t column) {
  TableColumn cells(table.rows);
  for (size_t row = 0; row < table.rows; ++row)
    cells[row] = table.cells[row * table.columns + column];
  return cells;
}

// Zeros are those of dense layers.
bool IsSteady(TableColumn cells) {
  std::erase(cells, 0);
  return cells.size() >= 3 && cells[0] > 1 &&
         std::ranges::count(cells, cells[0]) == std::ssize(cells);
}

bool CountsUp(const TableColumn& cells) {
  return std::ranges::adjacent_find(cells, [](double a, double b) { return b != a + 1; }) ==
         cells.end();
}

// As 0,0,0,1,1,1 does. In a sparse list the runs differ in length.
bool AscendsInRuns(const TableColumn& cells, bool needs_equal_runs) {
  if (!std::ranges::is_sorted(cells) || cells.front() == cells.back()) return false;
  const auto first = std::ranges::count(cells, cells.front());
  const auto last = std::ranges::count(cells, cells.back());
  return first >= 2 && last >= 2 && (first == last || !needs_equal_runs) &&
         2 * std::set(cells.begin(), cells.end()).size() <= cells.size();
}

// Whether no pair of their values comes twice, though by chance several would.
bool AreKeys(const TableColumn& a, const TableColumn& b) {
  std::set<std::pair<double, double>> pairs;
  for (size_t row = 0; row < a.size(); ++row) {
    if (!pairs.emplace(a[row], b[row]).second) return false;
  }
  const auto [least_a, most_a] = std::ranges::minmax(a);
  const auto [least_b, most_b] = std::ranges::minmax(b);
  const auto is_whole = [](double value) { return value == std::floor(value); };
  const auto rows = static_cast<double>(a.size());
  return std::ranges::all_of(a, is_whole) && std::ranges::all_of(b, is_whole) &&
         rows * rows >= 8 * (most_a - least_a + 1) * (most_b - least_b + 1);
}

bool HoldsRecords(const LoadTable& table) {
  if (table.rows < kFewestTellingRows) return false;
  if (table.columns > kWidestRecord) return AscendsInRuns(ColumnOf(table, 0), true);
  if (table.rows >= kMoreRowsThanLayers) return true;
  for (size_t a = 0; a < table.columns; ++a) {
    if (AscendsInRuns(ColumnOf(table, a), false)) return true;
    for (size_t b = 0; b < a; ++b) {
      if (AreKeys(ColumnOf(table, a), ColumnOf(table, b))) return true;
    }
  }
  return false;
}

}  // namespace

std::string DescribeSteadyEdge(const LoadTable& table) {
  // An expert that every token chooses is steady too, so the width must be odd for a model.
  if (table.columns % 8 == 0) return "";
  size_t begin = 0;
  size_t end = table.columns;
  while (begin < end && IsSteady(ColumnOf(table, begin))) ++begin;
  while (begin < end && IsSteady(ColumnOf(table, end - 1))) --end;
  const size_t steady = table.columns - (end - begin);
  if (steady == 0 || steady > 4 || steady > end - begin || (end - begin) % 4 != 0) return "";
  return StrCat("column ", begin > 0 ? 1 : end + 1,
                " is the same in every layer, so it looks like a step, a total or the shared "
                "expert, beside ",
                end - begin, " experts. Remove it, or name the columns, as in step,e0,e1,shared");
}

std::string DescribeRowOfTotals(const LoadTable& table) {
  if (table.rows < 4) return "";
  for (size_t column = 0; column < table.columns; ++column) {
    const TableColumn cells = ColumnOf(table, column);
    if (std::reduce(cells.begin(), cells.end() - 1) != cells.back()) return "";
  }
  const auto cells_above = table.cells.first((table.rows - 1) * table.columns);
  if (std::ranges::max(cells_above) == 0) return "";
  return "its last row is the sum of the others, so it looks like totals and no layer. Remove it";
}

std::string DescribeOtherLayout(const LoadTable& table) {
  if (HoldsRecords(table)) {
    return "its rows look like records, and not like layers. Name its columns in a CSV's first "
           "line, as in layer,expert,count";
  }
  std::vector<size_t> numberings;
  std::vector<double> sums;
  for (size_t column = 0; column < table.columns; ++column) {
    const TableColumn cells = ColumnOf(table, column);
    if (table.rows >= kFewestTellingRows && CountsUp(cells)) numberings.push_back(column);
    if (const double sum = std::reduce(cells.begin(), cells.end()); sum > 0) sums.push_back(sum);
  }
  if (numberings.size() == 1) {
    return StrCat("column ", numberings[0] + 1,
                  " counts up, so it looks like the rows' numbers. Remove it, or name the columns, "
                  "as in layer,e0,e1 or layer,expert,count");
  }
  const auto is_like_first = [&](double sum) { return AreSumsAlike(sum, sums[0]); };
  const auto varies = [&](size_t row) {
    const std::span<const double> cells = table.cells.subspan(row * table.columns, table.columns);
    return std::ranges::count(cells, cells[0]) < std::ssize(cells);
  };
  if (table.rows >= 4 && sums.size() >= 3 && std::ranges::all_of(sums, is_like_first) &&
      (varies(0) || varies(table.rows - 1))) {
    return "its columns add up alike and its rows do not, so the columns look like layers. "
           "Transpose it, to have a row for each layer";
  }
  return "";
}

}  // namespace gs::hotspot
