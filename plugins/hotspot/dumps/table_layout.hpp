// Finds the counts in a table: below its title and header, and beside its index columns.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dumps/csv_reader.hpp"

namespace gs::hotspot {

// Whether a table may well open with pandas' row 0,1,2,..., or needs good evidence for one.
enum class NumberedHeader { kLikely, kUnlikely };

struct TableLayout {
  size_t first_line = 0;  // Of counts.
  size_t width = 0;       // Cells in a row, index columns included.
  size_t model_line = 0;  // One that has this width.
  size_t index_columns = 0;
  std::vector<size_t> count_columns;  // In the experts' order.
  std::optional<size_t> layer_column;
  size_t unnamed_empty_columns = 0;  // At either end of every row of a table without a header.
  bool may_have_header = false;      // The first row is 0,1,2,..., and was taken for counts.
};

// Judges by a file's first rows, and adds what it assumes to the reader's warnings.
TableLayout FindTableLayout(std::span<const CsvRow> sample, NumberedHeader numbered_header,
                            CsvReader& reader);

// Whether at least half of the filled cells are numbers.
bool IsNumericRow(const CsvRow& row);

// Whether a row is text around a table of this width, and not a damaged row of it.
bool IsProse(const CsvRow& row, size_t width);

}  // namespace gs::hotspot
