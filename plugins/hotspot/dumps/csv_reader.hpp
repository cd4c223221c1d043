// Splits a CSV into cells, whichever separator, quotes and decimal mark it was saved with.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dumps/text.hpp"

namespace gs::hotspot {

// Cells are trimmed and unquoted, and the empty ones at the end are dropped.
struct CsvRow {
  size_t line = 0;
  std::vector<std::string> cells;
  bool has_end = true;
  size_t dropped_cells = 0;  // Told only in a sample.
};

// The rows of a file's first bytes, for telling its format.
std::vector<CsvRow> RowsOfHead(std::string_view head);

// JSON has commas too.
inline bool OpensJson(const CsvRow& row) {
  const std::string& cell = row.cells[0];
  return cell.starts_with('{') || cell.starts_with("[{") || cell.starts_with("[[") || cell == "[";
}

// Passes over blank rows, comments and Excel's "sep=" line.
class CsvReader {
 public:
  // Fills `sample` with the first rows, which Next gives again.
  CsvReader(std::string path, size_t chunk_bytes, std::vector<CsvRow>& sample);

  // Null at the end of the file. Valid until the next call.
  const CsvRow* Next();

  // A cell of the current row.
  double Count(size_t column);

  // FILE:LINE.
  std::string Place(size_t line) const;
  const LineReader& lines() const { return lines_; }

  // Looks ahead for proof of the decimal mark. A cell that disagrees with it is an error.
  void LearnDecimalMark(const CsvRow& row);

  // What was assumed so far.
  std::vector<std::string>& warnings() { return warnings_; }

 private:
  void ChooseDecimalMark(std::string_view cell);

  LineReader lines_;
  char separator_ = ',';
  char decimal_mark_ = 0;
  CsvRow row_;
  std::vector<std::string> warnings_;
};

std::string Lowercase(std::string_view text);
bool IsOneOf(std::string_view cell, std::initializer_list<std::string_view> lowercase_words);
bool IsDigit(char c);
bool IsLetter(char c);  // Any character beyond ASCII counts as one.

}  // namespace gs::hotspot
