// Streams the rows of counts out of a CSV.
#include "dumps/count_table.hpp"

#include <utility>

#include "dumps/column_names.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {

CountTable::CountTable(std::string path, size_t chunk_bytes, NumberedHeader numbered_header)
    : CountTable(std::move(path), chunk_bytes, numbered_header, {}) {}

CountTable::CountTable(std::string path, size_t chunk_bytes, NumberedHeader numbered_header,
                       std::vector<CsvRow> sample)
    : reader_(std::move(path), chunk_bytes, sample),
      layout_(FindTableLayout(sample, numbered_header, reader_)) {
  for (CsvRow& row : sample) {
    if (row.line < layout_.first_line || row.cells.size() != layout_.width) continue;
    for (size_t column = 0; column < layout_.index_columns; ++column) row.cells[column].clear();
    reader_.LearnDecimalMark(row);
  }
}

bool CountTable::AppendRow(std::vector<double>& counts, bool may_be_cut) {
  const CsvRow* row = NextRow();
  if (row == nullptr) return false;
  if (row->cells.size() != layout_.width) {
    was_cut_ = may_be_cut && !row->has_end && row->cells.size() < layout_.width;
    if (was_cut_) return false;
    Fail(GS_INVALID_ARGUMENT, Place(), ": ragged row: it has ", row->cells.size(),
         " columns, but line ", layout_.model_line, " has ", layout_.width);
  }
  for (const size_t column : layout_.count_columns) counts.push_back(reader_.Count(column));
  has_line_end_ = row->has_end;
  layer_number_.reset();
  if (layout_.layer_column) layer_number_ = NumberInLabel(row->cells[*layout_.layer_column]);
  for (size_t column = layout_.index_columns; column > 0 && !layer_number_; --column) {
    layer_number_ = NumberInLabel(row->cells[column - 1]);
  }
  return true;
}

// Passes over what is above the counts, a row of totals, and text below them.
const CsvRow* CountTable::NextRow() {
  std::optional<CsvRow> footer;
  while (const CsvRow* row = reader_.Next()) {
    if (row->line < layout_.first_line) continue;
    const bool is_counts = IsDigit(row->cells[0][0]) && row->cells.size() == layout_.width;
    if (!is_counts && layout_.index_columns > 0 && IsSummaryName(row->cells[0])) {
      warnings().push_back(StrCat(Place(), ": leaving out the row ", Excerpt(row->cells[0])));
    } else if (!is_counts && row->cells.size() != layout_.width && IsProse(*row, layout_.width)) {
      if (!footer) footer = *row;
    } else if (footer) {
      Fail(GS_INVALID_ARGUMENT, reader_.Place(footer->line), ": expected a row of ", columns(),
           " counts, but found ", Excerpt(footer->cells[0]));
    } else {
      return row;
    }
  }
  if (footer) {
    warnings().push_back(
        StrCat(reader_.Place(footer->line),
               ": skipping the text below the table: ", Excerpt(footer->cells[0])));
  }
  return nullptr;
}

}  // namespace gs::hotspot
