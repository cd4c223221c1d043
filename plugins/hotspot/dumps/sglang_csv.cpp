// Early SGLang's sparse CSV of layer_id, expert_id and count: one file, or a folder of one per
// rank.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "dumps/counts.hpp"
#include "dumps/csv_reader.hpp"
#include "dumps/folder_search.hpp"
#include "dumps/readers.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

constexpr std::string_view kSparseFilePrefix = "expert_distribution_rank";
constexpr double kMaxSparseId = 65535;

struct SparseHeader {
  size_t line;
  size_t width;
  size_t layer;
  size_t expert;
  size_t count;
};

std::optional<SparseHeader> FindSparseHeader(const std::vector<CsvRow>& rows) {
  for (const CsvRow& row : rows) {
    const auto column = [&](std::initializer_list<std::string_view> names) {
      const auto is_named = [&](const std::string& cell) {
        std::string name = Lowercase(cell);
        std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '-'; });
        return std::ranges::count(names, name) > 0;
      };
      return static_cast<size_t>(std::ranges::find_if(row.cells, is_named) - row.cells.begin());
    };
    const SparseHeader header{row.line, row.cells.size(), column({"layerid", "layer"}),
                              column({"expertid", "expert"}), column({"count", "load"})};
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

class SparseLoad {
 public:
  void Add(const std::string& path, const LoadSink& sink) {
    std::vector<CsvRow> sample;
    CsvReader reader(path, kCsvChunkBytes, sample);
    const std::optional<SparseHeader> header = FindSparseHeader(sample);
    if (!header)
      Fail(GS_INVALID_ARGUMENT, path, ": the header layer_id,expert_id,count is missing");
    for (const CsvRow& row : sample) {
      if (row.line > header->line) reader.LearnDecimalMark(row);
    }
    std::set<std::pair<uint32_t, size_t>> seen;
    size_t first_repeat = 0;
    while (const CsvRow* row = reader.Next()) {
      if (row->line <= header->line) continue;
      const std::string place = reader.Place(row->line);
      Require(row->cells.size() == header->width, place, ": ragged row: it has ", row->cells.size(),
              " columns, but the header has ", header->width);
      const auto id = [&](size_t column) {
        const double value = reader.Count(column);
        Require(value == std::floor(value) && value <= kMaxSparseId, place, ": column ", column + 1,
                ": an id is a whole number below 65536, not ", Excerpt(row->cells[column]));
        return static_cast<uint32_t>(value);
      };
      const uint32_t layer = id(header->layer);
      const size_t expert = id(header->expert);
      if (!seen.emplace(layer, expert).second && first_repeat == 0) first_repeat = row->line;
      AddCount(layer, expert, reader.Count(header->count), place);
    }
    if (first_repeat != 0) {
      sink.Warn(reader.Place(first_repeat),
                ": this layer and expert came before; adding up such rows");
    }
    SendWarnings(reader.warnings(), sink);
  }

  void Send(const std::string& path, const LoadSink& sink) const {
    LoadShape shape;
    shape.layers = layers_.size();
    shape.columns = shape.experts = experts_;
    std::vector<double> counts;
    for (const auto& [layer, row] : layers_) {
      shape.numbering.numbers.push_back(layer);
      counts.insert(counts.end(), row.begin(), row.end());
      counts.resize(shape.numbering.numbers.size() * experts_);
    }
    Require(std::ranges::any_of(counts, [](double count) { return count > 0; }), path,
            ": it holds no count above zero");
    if (!std::has_single_bit(experts_)) {
      sink.Warn(path, ": assuming ", experts_,
                " experts, from the highest id. If the model has "
                "more, add a row with a count of 0 for its last one");
    }
    sink.BeginLoad(shape);
    sink.AddWindow(counts);
  }

 private:
  void AddCount(uint32_t layer, size_t expert, double count, const std::string& place) {
    std::vector<double>& row = layers_[layer];
    experts_ = std::max(experts_, expert + 1);
    Require(layers_.size() * experts_ <= GS_MAX_LOAD_CELLS, place,
            ": layers times experts may be at most ", GS_MAX_LOAD_CELLS);
    row.resize(experts_);
    Require(count <= static_cast<double>(kMaxCount) - row[expert], place,
            ": the counts add up to more than 2^53");
    row[expert] += count;
  }

  std::map<uint32_t, std::vector<double>> layers_;
  size_t experts_ = 0;
};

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
    load.Add(paths[i], sink);
  }
  load.Send(source.path, sink);
}

}  // namespace gs::hotspot
