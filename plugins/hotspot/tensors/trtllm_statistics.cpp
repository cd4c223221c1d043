// TensorRT-LLM's expert statistics: a folder with meta_info.json and rank<r>.safetensors.
#include "tensors/trtllm_statistics.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <vector>

#include "dumps/json_file.hpp"
#include "gearshift/io/files.hpp"
#include "tensors/rank_files.hpp"
#include "tensors/safetensors.hpp"

namespace gs::hotspot {
namespace {

std::optional<uint32_t> WholeNumber(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

struct StatisticName {
  uint32_t iteration = 0;
  uint32_t layer = 0;

  static StatisticName Parse(std::string_view name) {
    const size_t split = name.find('_');
    const auto iteration = WholeNumber(name.substr(0, split));
    const auto layer = WholeNumber(name.substr(split + 1));
    if (split == std::string_view::npos || !iteration || !layer) {
      Fail(GS_INVALID_ARGUMENT, "its name is not <iteration>_<layer>");
    }
    return {*iteration, *layer};
  }
  auto operator<=>(const StatisticName&) const = default;
  friend void AppendTo(std::string& text, StatisticName name) {
    text += StrCat(name.iteration, '_', name.layer);
  }
};

struct Statistic {
  StatisticName name;
  SafetensorsFile::Vector counts;
};

struct RankStatistics {
  RankStatistics(std::string file_path, size_t experts)
      : path(std::move(file_path)),
        file(path, experts, [this](std::string_view name, SafetensorsFile::Vector counts) {
          statistics.push_back({StatisticName::Parse(name), counts});
        }) {
    Require(!statistics.empty(), "it holds no tensors");
    statistics.shrink_to_fit();
    std::ranges::sort(statistics, {}, &Statistic::name);
    const auto repeated = std::ranges::adjacent_find(statistics, {}, &Statistic::name);
    if (repeated != statistics.end()) {
      Fail(GS_INVALID_ARGUMENT, "it has two tensors named ", repeated->name);
    }
  }

  std::string path;
  std::vector<Statistic> statistics;  // Sorted by name.
  SafetensorsFile file;
};

std::vector<RankStatistics> OpenRanks(const std::string& folder, size_t experts,
                                      const LoadSink& sink) {
  std::vector<RankFile> files;
  for (const std::string& name : ListFolder(folder)) {
    const std::string path = StrCat(folder, '/', name);
    if (const auto rank = StatisticsRank(name); rank && IsFile(path))
      files.push_back({*rank, path});
  }
  Require(!files.empty(), folder, ": it has no rank0.safetensors");
  RequireEachRankOnce(files);

  std::vector<RankStatistics> ranks;
  for (const RankFile& file : files) {
    WithContext([&] { ranks.emplace_back(file.path, experts); }, file.path);
    sink.Progress(0);
  }
  return ranks;
}

// Returns the layers, once it is clear that each rank has each of them in each iteration.
std::vector<uint32_t> CommonLayers(const std::vector<RankStatistics>& ranks) {
  std::set<uint32_t> iterations;
  std::set<uint32_t> layers;
  for (const RankStatistics& rank : ranks) {
    for (const Statistic& statistic : rank.statistics) {
      iterations.insert(statistic.name.iteration);
      layers.insert(statistic.name.layer);
    }
  }
  for (const RankStatistics& rank : ranks) {
    auto next = rank.statistics.begin();
    for (const uint32_t iteration : iterations) {
      for (const uint32_t layer : layers) {
        const StatisticName name{iteration, layer};
        Require(next != rank.statistics.end() && next->name == name, rank.path,
                ": it lacks the tensor ", name, "; each rank needs all ", layers.size(),
                " layers of all ", iterations.size(), " iterations");
        ++next;
      }
    }
  }
  return {layers.begin(), layers.end()};
}

}  // namespace

std::optional<size_t> StatisticsRank(std::string_view file_name) {
  constexpr std::string_view kPrefix = "rank";
  constexpr std::string_view kSuffix = ".safetensors";
  if (!file_name.starts_with(kPrefix) || !file_name.ends_with(kSuffix)) return std::nullopt;
  file_name.remove_prefix(kPrefix.size());
  file_name.remove_suffix(kSuffix.size());
  return WholeNumber(file_name);
}

void ReadTrtllmStatistics(const std::string& folder, const LoadSink& sink) {
  const std::string meta_path = folder + "/meta_info.json";
  Require(IsFile(meta_path), folder,
          ": it has no meta_info.json, which TensorRT-LLM writes beside its statistics");
  const size_t experts =
      JsonFile(meta_path).root().Member("num_experts").Integer(1, GS_MAX_LOAD_CELLS);
  std::vector<RankStatistics> ranks = OpenRanks(folder, experts, sink);
  const std::vector<uint32_t> layers = CommonLayers(ranks);
  sink.BeginLoad({.layers = layers.size(),
                  .columns = experts,
                  .experts = experts,
                  .numbering = {.numbers = layers}});

  const size_t count = ranks.front().statistics.size();
  std::vector<double> window(layers.size() * experts);
  std::vector<double> counts(experts);
  for (size_t first = 0; first < count; first += layers.size()) {
    std::ranges::fill(window, 0);
    for (RankStatistics& rank : ranks) {
      for (size_t layer = 0; layer < layers.size(); ++layer) {
        const Statistic& statistic = rank.statistics[first + layer];
        WithContext([&] { rank.file.ReadCounts(statistic.counts, counts); }, rank.path, ": tensor ",
                    statistic.name);
        const auto row = std::span(window).subspan(layer * experts, experts);
        std::ranges::transform(row, counts, row.begin(), std::plus());
      }
    }
    sink.AddWindow(window);
    sink.Progress(static_cast<double>(first) / static_cast<double>(count));
  }
}

}  // namespace gs::hotspot
