// A CSV with a row for each count, or for each choice of a token: one file, or early SGLang's
// folder of one per rank.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "dumps/column_names.hpp"
#include "dumps/csv_number.hpp"
#include "dumps/fields.hpp"
#include "dumps/folder_search.hpp"
#include "dumps/readers.hpp"
#include "dumps/record_columns.hpp"
#include "dumps/sparse_load.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

constexpr std::string_view kSparseFilePrefix = "expert_distribution_rank";

std::vector<std::string> FindSparseFiles(const std::string& folder) {
  std::vector<std::string> paths = FindFiles(folder);
  std::erase_if(paths, [](const std::string& path) {
    return !BaseName(path).starts_with(kSparseFilePrefix) || !path.ends_with(".csv");
  });
  return paths;
}

void RequireOneSparseFilePerRank(const std::vector<std::string>& paths) {
  std::map<std::string, std::string> path_of_rank;
  for (const std::string& path : paths) {
    const std::string name = BaseName(path).substr(kSparseFilePrefix.size());
    const std::string rank(name.begin(), std::ranges::find_if_not(name, IsDigit));
    const auto [other, is_new] = path_of_rank.emplace(rank, path);
    Require(is_new, "two files for rank ", rank, ": ", other->second, " and ", path,
            "; keep one recording in the folder");
  }
  for (size_t rank = 0; rank < paths.size(); ++rank) {
    Require(path_of_rank.contains(std::to_string(rank)), FolderOf(paths.front()),
            ": there is a gap in the ranks: the file of rank ", rank, " is missing");
  }
}

class RecordFile {
 public:
  RecordFile(const std::string& path, const StatedFacts& stated)
      : reader_(path, kCsvChunkBytes, sample_), stated_(stated) {
    std::optional<RecordColumns> found = RecordColumns::Find(sample_, stated.field);
    if (!found) Fail(GS_INVALID_ARGUMENT, path, ": the header layer_id,expert_id,count is missing");
    columns_ = std::move(*found);
    Require(columns_.count || stated.field.empty(), header_place(), ": it has no column ",
            Excerpt(stated.field), ", only ", ListOfFields(columns_.header.cells));
    if (!columns_.count) CheckColumnsOfChoices();
    for (const CsvRow& row : sample_) {
      if (row.line > columns_.header.line) reader_.LearnDecimalMark(row);
    }
  }

  bool is_by_slot() const { return columns_.is_by_slot; }

  // Rows that repeat a layer and an expert are only to be expected among several files.
  void AddTo(SparseLoad& load, bool is_alone, const LoadSink& sink) {
    size_t first_repeat = 0;
    while (const CsvRow* row = reader_.Next()) {
      if (row->line <= columns_.header.line) continue;
      if (AddRow(*row, load) && first_repeat == 0) first_repeat = row->line;
      if (is_alone)
        sink.Progress(static_cast<double>(reader_.lines().bytes_read()) /
                      static_cast<double>(reader_.lines().file_bytes()));
    }
    if (columns_.count && is_alone && first_repeat != 0) {
      sink.Warn(reader_.Place(first_repeat),
                ": this layer and expert came before; adding up such rows");
    }
    if (!columns_.count && !is_stated_as_choices()) {
      if (first_repeat == 0) FailForLackOfCounts();
      sink.Warn(header_place(),
                ": no column holds counts, so each row counts as one choice of a token");
    }
    SendWarnings(reader_.warnings(), sink);
  }

 private:
  std::string header_place() const { return reader_.Place(columns_.header.line); }
  bool is_stated_as_choices() const { return stated_.contents > GS_CONTENTS_COUNTS; }

  [[noreturn]] void FailForLackOfCounts() const {
    Fail(GS_INVALID_ARGUMENT, header_place(), ": this is a list of records, but none of ",
         ListOfFields(columns_.header.cells),
         " is plainly a count. Name that column with --field; or, if each row is one expert that a "
         "token chose, give --contents ids-by-token");
  }

  void CheckColumnsOfChoices() const {
    const bool is_likely = columns_.suggests_choices && stated_.contents == GS_CONTENTS_UNSTATED;
    if (!is_stated_as_choices() && !is_likely) FailForLackOfCounts();
    Require(stated_.window_tokens == 0 || !columns_.tokens.empty(), header_place(),
            ": --window-tokens needs a column, such as token or step, that tells the tokens apart");
  }

  // A number, or a label such as "layer 3".
  uint32_t Id(const CsvRow& row, size_t column) {
    const std::string& cell = row.cells[column];
    const std::optional<size_t> labelled = IsLetter(cell[0]) ? NumberInLabel(cell) : std::nullopt;
    const double value = labelled ? static_cast<double>(*labelled) : reader_.Count(column);
    if (value != std::floor(value) || value > SparseLoad::kHighestId) {
      Fail(GS_INVALID_ARGUMENT, reader_.Place(row.line), ": column ", column + 1,
           ": an id is a whole number below 65536, not ", Excerpt(cell));
    }
    return static_cast<uint32_t>(value);
  }

  // Steps have names or numbers. Among numbers, a cell that is none must not make a window.
  std::string TimeOf(const CsvRow& row) {
    std::string time;
    for (const size_t column : columns_.times) {
      const std::string& cell = row.cells[column];
      const auto& [line, first] = first_times_.try_emplace(column, row.line, cell).first->second;
      const bool is_numbered = IsNumber(first);
      if (!is_numbered && IsNumber(cell)) {
        Fail(GS_INVALID_ARGUMENT, reader_.Place(line), ": column ", column + 1, ": ",
             Excerpt(first), " is not a number, though the step in line ", row.line, " is");
      }
      time += is_numbered ? fmt::format("{}\n", reader_.Count(column)) : cell + '\n';
    }
    return time;
  }

  size_t WindowOf(const CsvRow& row, uint32_t layer, SparseLoad& load) {
    if (columns_.count) return windows_.emplace(TimeOf(row), windows_.size()).first->second;
    std::string token;
    for (const size_t column : columns_.tokens) token += row.cells[column] + '\n';
    auto& [last_token, window] = last_tokens_[layer];
    if (std::exchange(last_token, token) != token) window = load.WindowOfNextToken(layer);
    return window;
  }

  // True if it adds to an earlier row.
  bool AddRow(const CsvRow& row, SparseLoad& load) {
    if (row.cells.size() != columns_.header.cells.size()) {
      Fail(GS_INVALID_ARGUMENT, reader_.Place(row.line), ": ragged row: it has ", row.cells.size(),
           " columns, but the header has ", columns_.header.cells.size());
    }
    if (!columns_.count && row.cells[columns_.expert] == "-1") return false;
    const uint32_t layer = Id(row, columns_.layer);
    const size_t expert = Id(row, columns_.expert);
    const double count = columns_.count ? reader_.Count(*columns_.count) : 1;
    return WithContext([&] { return load.Add(layer, expert, count, WindowOf(row, layer, load)); },
                       reader_.lines().path(), ':', row.line);
  }

  std::vector<CsvRow> sample_;
  CsvReader reader_;
  const StatedFacts& stated_;
  RecordColumns columns_;
  std::map<size_t, std::pair<size_t, std::string>> first_times_;    // By column, after their lines.
  std::map<std::string, size_t> windows_;                           // By the cells that name them.
  std::map<uint32_t, std::pair<std::string, size_t>> last_tokens_;  // By layer, with their windows.
};

}  // namespace

int32_t SglangCsvReader::Recognize(const LoadSource& source) {
  if (source.is_folder)
    return FindSparseFiles(source.path).empty() ? GS_NOT_RECOGNIZED : GS_RECOGNIZED;
  const std::vector<CsvRow> rows = RowsOfHead(source.head);
  const bool has_records =
      RecordColumns::Find(rows, source.stated.field) && !OpensJson(rows.front());
  return has_records ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void SglangCsvReader::Read(const LoadSource& source, const LoadSink& sink) {
  const std::vector<std::string> paths =
      source.is_folder ? FindSparseFiles(source.path) : std::vector{source.path};
  Require(!paths.empty(), source.path, ": it holds no ", kSparseFilePrefix, "*.csv");
  if (source.is_folder) RequireOneSparseFilePerRank(paths);
  if (paths.size() > 1)
    sink.Warn(source.path, ": adding up the counts of ", paths.size(), " ranks");
  SparseLoad load(source, sink);
  bool is_by_slot = false;
  for (size_t i = 0; i < paths.size(); ++i) {
    sink.Progress(static_cast<double>(i) / static_cast<double>(paths.size()));
    RecordFile file(paths[i], source.stated);
    file.AddTo(load, paths.size() == 1, sink);
    is_by_slot = file.is_by_slot();
  }
  WithContext([&] { is_by_slot ? load.SendBySlot() : load.Send(); }, source.path);
}

}  // namespace gs::hotspot
