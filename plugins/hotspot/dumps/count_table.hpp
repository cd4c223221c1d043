// Streams the rows of counts out of a CSV.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dumps/csv_reader.hpp"
#include "dumps/table_layout.hpp"

namespace gs::hotspot {

class CountTable {
 public:
  CountTable(std::string path, size_t chunk_bytes, NumberedHeader numbered_header);

  // Adds the next row to `counts`; false at the end. With may_be_cut, a last line that stops short
  // without a line end is left out, and is no error.
  bool AppendRow(std::vector<double>& counts, bool may_be_cut = false);

  size_t columns() const { return layout_.count_columns.size(); }
  const LineReader& lines() const { return reader_.lines(); }
  std::vector<std::string>& warnings() { return reader_.warnings(); }
  bool may_have_header() const { return layout_.may_have_header; }
  size_t unnamed_empty_columns() const { return layout_.unnamed_empty_columns; }
  bool was_cut() const { return was_cut_; }

  // Of the row just read.
  std::string Place() const { return reader_.Place(lines().line_number()); }
  bool has_line_end() const { return has_line_end_; }
  std::optional<size_t> layer_number() const { return layer_number_; }

 private:
  CountTable(std::string path, size_t chunk_bytes, NumberedHeader numbered_header,
             std::vector<CsvRow> sample);

  const CsvRow* NextRow();

  CsvReader reader_;
  TableLayout layout_;
  bool was_cut_ = false;
  bool has_line_end_ = true;
  std::optional<size_t> layer_number_;
};

}  // namespace gs::hotspot
