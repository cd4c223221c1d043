// Splits a CSV into cells, whichever separator, quotes and decimal mark it was saved with.
#include "dumps/csv_reader.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "dumps/csv_number.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/csv_cells.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kSampleLines = 128;
constexpr size_t kSampleBytes = size_t{1} << 20;

std::optional<char> DeclaredSeparator(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || Lowercase(line.substr(0, 4)) != "sep=") return std::nullopt;
  return line[4];
}

// A spreadsheet's error value, or the hashes of a narrow column, is a damaged cell.
bool IsCommentLine(std::string_view line) {
  constexpr std::array<std::string_view, 10> kDamage = {
      "#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NUM!", "#NAME?", "#NULL!", "##,", "##;", "##\t"};
  line = TrimCell(line);
  while (line.starts_with("###")) line.remove_prefix(1);
  if (std::ranges::any_of(kDamage,
                          [&](std::string_view start) { return line.starts_with(start); })) {
    return false;
  }
  return line.starts_with('#') || line.starts_with("//") || line.starts_with("```") ||
         DeclaredSeparator(line);
}

struct SplitTally {
  size_t parted_lines = 0;
  size_t numbers = 0;
  size_t other_cells = 0;
};

SplitTally TrySeparator(std::span<const std::string_view> lines, char separator) {
  SplitTally tally;
  std::vector<std::string> cells;
  for (const std::string_view line : lines) {
    SplitCells(line, separator, cells);
    if (cells.size() > 1) ++tally.parted_lines;
    for (const std::string& cell : cells) {
      if (!cell.empty()) ++(IsNumber(cell) ? tally.numbers : tally.other_cells);
    }
  }
  return tally;
}

// The first separator that parts most lines into cells that are mostly numbers, or else the one
// that finds the most numbers.
char DetectSeparator(std::span<const std::string> lines) {
  std::vector<std::string_view> all;
  std::vector<std::string_view> numeric;
  for (const std::string& line : lines) {
    if (const std::optional<char> declared = DeclaredSeparator(line)) return *declared;
    if (IsCommentLine(line) || std::ranges::none_of(line, IsDigit)) continue;
    all.emplace_back(line);
    if (std::ranges::count_if(line, IsDigit) > std::ranges::count_if(line, IsLetter)) {
      numeric.emplace_back(line);
    }
  }
  const std::vector<std::string_view>& probes = numeric.empty() ? all : numeric;
  char best = ',';
  size_t most_numbers = 0;
  for (const char separator : kCellSeparators) {
    const auto [parted_lines, numbers, others] = TrySeparator(probes, separator);
    if (2 * parted_lines >= probes.size() && numbers > 0 && numbers >= others) return separator;
    if (numbers > most_numbers) {
      best = separator;
      most_numbers = numbers;
    }
  }
  return best;
}

// Spaces and bars end a row without opening a cell.
size_t CountEmptyCellsAtEnd(std::string_view line, char separator) {
  if (separator == ' ' || separator == '|') return 0;
  const size_t filled_end = line.find_last_not_of(StrCat(separator, " \t\"'")) + 1;
  return static_cast<size_t>(std::ranges::count(line.substr(filled_end), separator));
}

std::vector<CsvRow> SplitLines(std::span<const std::string> lines, char separator) {
  std::vector<CsvRow> rows;
  for (size_t i = 0; i < lines.size(); ++i) {
    CsvRow row{.line = i + 1, .cells = {}};
    if (!IsCommentLine(lines[i])) SplitCells(lines[i], separator, row.cells);
    row.dropped_cells = CountEmptyCellsAtEnd(lines[i], separator);
    if (!row.cells.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace

std::vector<CsvRow> RowsOfHead(std::string_view head) {
  const std::string text = DecodeHead(head);
  std::vector<std::string> lines(1);
  for (const char c : text) {
    if (c == '\n' || c == '\r') {
      if (!lines.back().empty()) lines.emplace_back();
    } else {
      lines.back() += c;
    }
  }
  return SplitLines(lines, DetectSeparator(lines));
}

CsvReader::CsvReader(std::string path, size_t chunk_bytes, std::vector<CsvRow>& sample)
    : lines_(std::move(path), chunk_bytes) {
  std::vector<std::string> first_lines;
  for (size_t rows = 0, bytes = 0; rows < kSampleLines && (bytes < kSampleBytes || rows < 4);) {
    const std::optional<LineReader::Line> line = lines_.Next();
    if (!line) break;
    if (!IsCommentLine(line->text) && !TrimCell(line->text).empty()) ++rows;
    bytes += line->text.size() + 1;
    Require(rows > 0 || bytes < kSampleBytes, Place(lines_.line_number()),
            ": a table must start within the first ", kSampleBytes, " bytes");
    first_lines.emplace_back(line->text);
  }
  lines_.Rewind();
  separator_ = DetectSeparator(first_lines);
  sample = SplitLines(first_lines, separator_);
}

const CsvRow* CsvReader::Next() {
  while (const std::optional<LineReader::Line> line = lines_.Next()) {
    if (IsCommentLine(line->text)) continue;
    SplitCells(line->text, separator_, row_.cells);
    row_.line = lines_.line_number();
    row_.has_end = line->has_end;
    if (!row_.cells.empty()) return &row_;
  }
  return nullptr;
}

double CsvReader::Count(size_t column) {
  const std::string& cell = row_.cells[column];
  try {
    if (decimal_mark_ == 0) ChooseDecimalMark(cell);
    return ParseCount(cell, decimal_mark_ != 0 ? decimal_mark_ : '.');
  } catch (const Error& error) {
    Fail(error.code(), Place(row_.line), ": column ", column + 1, ": ", error.what());
  }
}

std::string CsvReader::Place(size_t line) const { return StrCat(lines_.path(), ':', line); }

void CsvReader::LearnDecimalMark(const CsvRow& row) {
  for (const std::string& cell : row.cells) {
    if (decimal_mark_ == 0) decimal_mark_ = ProvenDecimalMark(cell);
  }
}

void CsvReader::ChooseDecimalMark(std::string_view cell) {
  decimal_mark_ = ProvenDecimalMark(cell);
  if (!IsAmbiguousNumber(cell)) return;
  Require(
      separator_ == ',', Excerpt(cell),
      " may have a decimal mark or a thousands separator; save the file with plain whole numbers");
  decimal_mark_ = '.';
  warnings_.push_back(StrCat(Place(row_.line), ": reading ", Excerpt(cell),
                             " and its like with a point for decimals and a comma for thousands"));
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

bool IsOneOf(std::string_view cell, std::initializer_list<std::string_view> lowercase_words) {
  return std::ranges::count(lowercase_words, Lowercase(cell)) > 0;
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
}

}  // namespace gs::hotspot
