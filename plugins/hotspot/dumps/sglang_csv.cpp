// A CSV of layer, expert and count: one file, or early SGLang's folder of one per rank.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "dumps/column_names.hpp"
#include "dumps/csv_reader.hpp"
#include "dumps/folder_search.hpp"
#include "dumps/readers.hpp"
#include "dumps/sparse_load.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

constexpr std::string_view kSparseFilePrefix = "expert_distribution_rank";

struct SparseHeader {
  size_t line;
  size_t width;
  size_t layer;
  size_t expert;
  size_t count;
};

std::optional<SparseHeader> FindSparseHeader(const std::vector<CsvRow>& rows) {
  for (const CsvRow& row : rows) {
    const auto column = [&](bool (*is_named)(std::string_view)) {
      return static_cast<size_t>(std::ranges::find_if(row.cells, is_named) - row.cells.begin());
    };
    // Tokens that come before the expert, and beside other figures, may be those of a batch.
    const auto others = std::ranges::count_if(
        row.cells, [](const std::string& name) { return !name.empty() && !IsRoundName(name); });
    SparseHeader header{row.line, row.cells.size(), column(IsLayerName), column(IsExpertName),
                        column(IsCountName)};
    const size_t tokens = column(IsTokensName);
    if (header.count == header.width && (others == 3 || tokens == header.expert + 1)) {
      header.count = tokens;
    }
    if (std::max({header.layer, header.expert, header.count}) < header.width) return header;
  }
  return std::nullopt;
}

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

void AddSparseFile(const std::string& path, SparseLoad& load, const LoadSink& sink) {
  std::vector<CsvRow> sample;
  CsvReader reader(path, kCsvChunkBytes, sample);
  const std::optional<SparseHeader> found = FindSparseHeader(sample);
  if (!found) Fail(GS_INVALID_ARGUMENT, path, ": the header layer_id,expert_id,count is missing");
  const SparseHeader header = *found;
  for (const CsvRow& row : sample) {
    if (row.line > header.line) reader.LearnDecimalMark(row);
  }
  std::set<std::pair<uint32_t, size_t>> seen;
  size_t first_repeat = 0;
  while (const CsvRow* row = reader.Next()) {
    if (row->line <= header.line) continue;
    const std::string place = reader.Place(row->line);
    Require(row->cells.size() == header.width, place, ": ragged row: it has ", row->cells.size(),
            " columns, but the header has ", header.width);
    const auto id = [&](size_t column) {
      const double value = reader.Count(column);
      Require(value == std::floor(value) && value <= SparseLoad::kHighestId, place, ": column ",
              column + 1, ": an id is a whole number below 65536, not ",
              Excerpt(row->cells[column]));
      return static_cast<uint32_t>(value);
    };
    const uint32_t layer = id(header.layer);
    const size_t expert = id(header.expert);
    const double count = reader.Count(header.count);
    if (!seen.emplace(layer, expert).second && first_repeat == 0) first_repeat = row->line;
    WithContext([&] { load.Add(layer, expert, count); }, place);
  }
  if (first_repeat != 0) {
    sink.Warn(reader.Place(first_repeat),
              ": this layer and expert came before; adding up such rows");
  }
  SendWarnings(reader.warnings(), sink);
}

}  // namespace

int32_t SglangCsvReader::Recognize(const LoadSource& source) {
  const bool is_sparse = source.is_folder ? !FindSparseFiles(source.path).empty()
                                          : FindSparseHeader(RowsOfHead(source.head)).has_value();
  return is_sparse ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void SglangCsvReader::Read(const LoadSource& source, const LoadSink& sink) {
  const std::vector<std::string> paths =
      source.is_folder ? FindSparseFiles(source.path) : std::vector{source.path};
  if (source.is_folder) RequireOneSparseFilePerRank(paths);
  if (paths.size() > 1)
    sink.Warn(source.path, ": adding up the counts of ", paths.size(), " ranks");
  SparseLoad load;
  for (size_t i = 0; i < paths.size(); ++i) {
    sink.Progress(static_cast<double>(i) / static_cast<double>(paths.size()));
    AddSparseFile(paths[i], load, sink);
  }
  WithContext([&] { load.Send(source, sink); }, source.path);
}

}  // namespace gs::hotspot
