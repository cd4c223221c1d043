// Counts as spreadsheets and scripts write them: 807392, 807392.0, 8.07392e+05, 807.392,0, ...
#include "dumps/csv_number.hpp"

#include <cmath>
#include <optional>
#include <string>

#include "arrays/counts.hpp"
#include "dumps/text.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/csv_cells.hpp"

namespace gs::hotspot {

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
