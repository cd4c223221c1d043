// The columns of a CSV that has a row for each count, or for each choice of a token.
#include "dumps/record_columns.hpp"

#include <algorithm>
#include <span>

#include "dumps/column_names.hpp"

namespace gs::hotspot {
namespace {

template <typename Test>
std::vector<size_t> ColumnsNamed(const CsvRow& header, Test is_named) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < header.cells.size(); ++i) {
    if (is_named(header.cells[i])) columns.push_back(i);
  }
  return columns;
}

std::vector<size_t> ColumnsOfCounts(const CsvRow& header, size_t expert, const std::string& field) {
  if (!field.empty()) {
    return ColumnsNamed(header, [&](const std::string& name) { return name == field; });
  }
  std::vector<size_t> columns = ColumnsNamed(header, IsCountName);
  if (!columns.empty()) return columns;
  // Tokens that come before the expert, and beside other figures, may be those of a batch.
  const auto figures = std::ranges::count_if(
      header.cells, [](const std::string& name) { return !name.empty() && !IsRoundName(name); });
  columns = ColumnsNamed(header, IsTokensName);
  std::erase_if(columns, [&](size_t column) { return figures != 3 && column != expert + 1; });
  if (columns.empty() && figures == 3) columns = ColumnsNamed(header, IsAmountName);
  return columns;
}

std::optional<RecordColumns> ColumnsUnder(const CsvRow& header, const std::string& field) {
  const std::vector<size_t> layers = ColumnsNamed(header, IsLayerName);
  const std::vector<size_t> experts = ColumnsNamed(header, IsExpertName);
  const std::vector<size_t> ids = experts.empty() ? ColumnsNamed(header, IsSlotName) : experts;
  if (layers.empty() || ids.empty()) return std::nullopt;

  RecordColumns columns{header, layers[0], ids[0], experts.empty()};
  if (const std::vector<size_t> counts = ColumnsOfCounts(header, ids[0], field); !counts.empty()) {
    columns.count = counts[0];
  }
  columns.times = ColumnsNamed(header, IsTimeName);
  columns.tokens = ColumnsNamed(
      header, [](const std::string& name) { return IsTokenName(name) || IsRoundName(name); });
  columns.suggests_choices =
      std::ranges::any_of(header.cells, IsTokenName) ||
      (!columns.tokens.empty() && std::ranges::any_of(header.cells, IsRouterWeightName));
  return columns;
}

}  // namespace

std::optional<RecordColumns> RecordColumns::Find(const std::vector<CsvRow>& rows,
                                                 const std::string& field) {
  for (size_t i = 0; i < rows.size(); ++i) {
    std::optional<RecordColumns> columns = ColumnsUnder(rows[i], field);
    // A title may speak of layers and experts too.
    const auto is_as_wide = [&](const CsvRow& row) {
      return row.cells.size() == rows[i].cells.size();
    };
    const bool heads_rows = std::ranges::any_of(std::span(rows).subspan(i + 1), is_as_wide);
    if (columns && (columns->count || heads_rows)) return columns;
  }
  return std::nullopt;
}

}  // namespace gs::hotspot
