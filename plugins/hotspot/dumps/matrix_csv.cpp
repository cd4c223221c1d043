// A plain CSV with a row for each MoE layer and a column for each expert.
#include <algorithm>
#include <bit>
#include <map>

#include "dumps/bare_numbers.hpp"
#include "dumps/count_table.hpp"
#include "dumps/readers.hpp"

namespace gs::hotspot {
namespace {

struct CsvMatrix {
  std::vector<double> counts;
  size_t layers = 0;
};

// Where every row has a layer's number, the numbers give the order.
CsvMatrix ReadCsvMatrix(CountTable& table, const LoadSink& sink) {
  CsvMatrix matrix;
  std::map<size_t, uint32_t> row_of_layer;
  for (; table.AppendRow(matrix.counts); ++matrix.layers) {
    Require(matrix.counts.size() <= GS_MAX_LOAD_CELLS, table.lines().path(),
            ": a table may have at most ", GS_MAX_LOAD_CELLS, " counts");
    if (const std::optional<size_t> layer = table.layer_number()) {
      Require(row_of_layer.emplace(*layer, matrix.layers).second, table.Place(), ": layer ", *layer,
              " appears twice; expected one row for each layer");
    }
    sink.Progress(static_cast<double>(table.lines().bytes_read()) /
                  static_cast<double>(table.lines().file_bytes()));
  }
  LayerNumbering order;
  for (const auto& [layer, row] : row_of_layer) order.numbers.push_back(row);
  if (order.numbers.size() == matrix.layers && !std::ranges::is_sorted(order.numbers)) {
    sink.Warn(table.lines().path(), ": ordering the rows by their layers' numbers");
    matrix.counts = MoeRows(matrix.counts, table.columns(), order);
  }
  return matrix;
}

// A separator that ends each row looks the same as an expert without values. Models have round
// numbers of experts.
std::string DoubtOfEmptyColumns(const CountTable& table) {
  const size_t columns = table.columns();
  for (size_t whole = columns + 1; whole <= columns + table.unnamed_empty_columns(); ++whole) {
    if (std::countr_zero(whole) <= std::countr_zero(columns)) continue;
    return StrCat("each row has an empty cell beside its ", columns,
                  " counts, and the rows do not add up alike, so an expert's counts seem to be "
                  "missing. Fill them in, with 0 for no load");
  }
  return "";
}

}  // namespace

int32_t MatrixCsvReader::Recognize(const LoadSource& source) {
  const std::vector<CsvRow> rows = RowsOfHead(source.head);
  const bool is_table = std::ranges::any_of(rows, IsNumericRow) && !OpensJson(rows.front());
  return is_table ? GS_RECOGNIZED_AS_LAST_RESORT : GS_NOT_RECOGNIZED;
}

void MatrixCsvReader::Read(const LoadSource& source, const LoadSink& sink) {
  CountTable table(source.path, kCsvChunkBytes, NumberedHeader::kLikely);
  const CsvMatrix matrix = ReadCsvMatrix(table, sink);
  Require(matrix.layers > 0, source.path, ": the file holds no row of counts");
  Require(
      table.columns() > 1, source.path,
      ": found one column of counts; expected a row for each layer and a column for each expert");
  SendWarnings(table.warnings(), sink);

  const ExpertWindows numbers = ExpertWindows::Of(matrix.counts, matrix.layers, table.columns());
  WithContext([&] { SendBareNumbers(numbers, source, sink, DoubtOfEmptyColumns(table)); },
              source.path);
}

}  // namespace gs::hotspot
