// TensorRT-LLM's expert statistics: a folder with meta_info.json and rank<r>.safetensors.
#include "tensors/trtllm_statistics.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <vector>

#include "dumps/json_file.hpp"
#include "dumps/recorded_placement.hpp"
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
    for (const Statistic& statistic : statistics) layers.insert(statistic.name.layer);
  }

  std::string path;
  std::vector<Statistic> statistics;  // Sorted by name.
  std::set<uint32_t> layers;
  size_t statistics_read = 0;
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

using RanksByLayer = std::map<uint32_t, std::vector<RankStatistics*>>;

// Under pipeline parallelism, ranks that share a layer share all theirs. Each has every iteration.
RanksByLayer FindRanksOfLayers(std::vector<RankStatistics>& ranks) {
  std::set<uint32_t> iterations;
  RanksByLayer holders;
  for (RankStatistics& rank : ranks) {
    for (const uint32_t layer : rank.layers) holders[layer].push_back(&rank);
    for (const Statistic& statistic : rank.statistics) iterations.insert(statistic.name.iteration);
  }
  for (const RankStatistics& rank : ranks) {
    std::set<const RankStatistics*> peers;
    for (const uint32_t layer : rank.layers)
      peers.insert(holders[layer].begin(), holders[layer].end());
    std::set<uint32_t> layers;
    for (const RankStatistics* peer : peers)
      layers.insert(peer->layers.begin(), peer->layers.end());
    auto next = rank.statistics.begin();
    for (const uint32_t iteration : iterations) {
      for (const uint32_t layer : layers) {
        const StatisticName name{iteration, layer};
        Require(next != rank.statistics.end() && next->name == name, rank.path,
                ": it lacks the tensor ", name, "; it needs all ", layers.size(), " layers of all ",
                iterations.size(), " iterations");
        ++next;
      }
    }
  }
  return holders;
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

void ReadTrtllmStatistics(const std::string& folder, const StatedFacts& stated,
                          const LoadSink& sink) {
  const std::string meta_path = folder + "/meta_info.json";
  Require(IsFile(meta_path), folder,
          ": it has no meta_info.json, which TensorRT-LLM writes beside its statistics");
  const size_t experts =
      JsonFile(meta_path).root().Member("num_experts").Integer(1, GS_MAX_LOAD_CELLS);
  std::vector<RankStatistics> ranks = OpenRanks(folder, experts, sink);
  const RanksByLayer holders = FindRanksOfLayers(ranks);
  Require(
      stated.recorded_under.has_value(), folder,
      ": TensorRT-LLM counts slots if its load balancer is on, and experts if not, and the dump "
      "does not tell which. Give --recorded-under FILE with the balancer's YAML, or "
      "--recorded-under none");
  LoadShape shape{.layers = holders.size(), .columns = experts, .experts = experts};
  for (const auto& [layer, its_ranks] : holders) shape.numbering.numbers.push_back(layer);
  WithContext([&] { BeginLoadAsRecorded(shape, stated, sink, holders.begin()->second.size()); },
              folder);

  const size_t iterations = ranks.front().statistics.size() / ranks.front().layers.size();
  std::vector<double> window(shape.cells());
  std::vector<double> counts(experts);
  for (size_t iteration = 0; iteration < iterations; ++iteration) {
    std::ranges::fill(window, 0);
    double* row = window.data();
    for (const auto& [layer, its_ranks] : holders) {
      for (RankStatistics* rank : its_ranks) {
        const Statistic& statistic = rank->statistics[rank->statistics_read++];
        WithContext([&] { rank->file.ReadCounts(statistic.counts, counts); }, rank->path,
                    ": tensor ", statistic.name);
        std::transform(counts.begin(), counts.end(), row, row, std::plus());
      }
      row += experts;
    }
    sink.AddWindow(window);
    sink.Progress(static_cast<double>(iteration) / static_cast<double>(iterations));
  }
}

}  // namespace gs::hotspot
