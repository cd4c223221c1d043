// What users tell about a model, and how it joins what was measured.
#include "store/model_info.hpp"

#include <algorithm>
#include <sstream>

#include "gearshift/cpp/numbers.hpp"
#include "store/checks.hpp"

namespace gs::hotspot {
namespace {

bool HoldsRankTimes(const Dataset& dataset) {
  return dataset.load && dataset.load->kind == GS_COLUMNS_RANK_TIME;
}

// 0 if nothing was imported that tells.
size_t MeasuredExperts(const Dataset& dataset) {
  const std::optional<LoadShape>& load = dataset.load;
  if (load && load->kind != GS_COLUMNS_SLOTS) return load->columns;
  if (load && load->experts != 0 && (load->flags & GS_LOAD_PARTIAL) == 0) return load->experts;
  if (dataset.placement) return CountExperts(*dataset.placement);
  return load ? load->columns : 0;
}

LayerNumbering MeasuredNumbering(const Dataset& dataset) {
  LayerNumbering numbering = dataset.load ? dataset.load->numbering : LayerNumbering{};
  if (dataset.placement) {
    if (numbering.numbers.empty()) numbering.numbers = dataset.placement->numbering.numbers;
    if (numbering.total == 0) numbering.total = dataset.placement->numbering.total;
  }
  return numbering;
}

std::vector<uint32_t> UnnumberedLayers(const LayerNumbering& numbering) {
  std::vector<uint32_t> layers;
  for (uint32_t layer = 0; layer < std::max<size_t>(numbering.numbers.back(), numbering.total);
       ++layer) {
    if (!std::ranges::binary_search(numbering.numbers, layer)) layers.push_back(layer);
  }
  return layers;
}

uint32_t ParseLayerNumber(std::string_view text, std::string_view item) {
  const uint32_t layer = NumberFromText<uint32_t>(text).value_or(kMaxLayers);
  Require(layer < kMaxLayers, "'", item, "' is not a layer from 0 to ", kMaxLayers - 1,
          ", or a range such as 0-2");
  return layer;
}

void AppendLayers(std::string_view item, std::vector<uint32_t>& layers) {
  const size_t dash = item.find('-');
  const uint32_t first = ParseLayerNumber(item.substr(0, dash), item);
  const uint32_t last =
      dash == std::string_view::npos ? first : ParseLayerNumber(item.substr(dash + 1), item);
  Require(first <= last, "the range ", item, " runs backwards");
  for (uint32_t layer = first; layer <= last; ++layer) {
    const auto place = std::ranges::lower_bound(layers, layer);
    Require(place == layers.end() || *place != layer, "layer ", layer, " is repeated");
    layers.insert(place, layer);
  }
}

}  // namespace

ModelSettings ModelSettings::With(const ModelSettings& newer) const {
  return {newer.dense_layers ? newer.dense_layers : dense_layers,
          newer.total_layers != 0 ? newer.total_layers : total_layers,
          newer.experts != 0 ? newer.experts : experts};
}

ModelSettings SettingsFor(const SettingsByLabel& settings, const std::string& label) {
  ModelSettings result;
  for (const std::string& key : {std::string(kAllLabels), label}) {
    if (const auto found = settings.find(key); found != settings.end()) {
      result = result.With(found->second);
    }
  }
  return result;
}

ModelInfo ResolveModelInfo(const Dataset& dataset, const ModelSettings& settings) {
  ModelInfo info;
  if (dataset.placement) {
    info.moe_layers = dataset.placement->layers;
    info.ranks = dataset.placement->ranks;
  }
  if (dataset.load) {
    info.moe_layers = dataset.load->layers;
    if (!dataset.placement) {
      info.ranks = HoldsRankTimes(dataset) ? dataset.load->columns : dataset.load->ranks;
    }
  }
  info.experts = MeasuredExperts(dataset);
  if (info.experts == 0 || HoldsRankTimes(dataset)) {
    info.experts = std::max(info.experts, settings.experts);
  }

  const LayerNumbering measured = MeasuredNumbering(dataset);
  if (!measured.numbers.empty()) {
    info.dense_layers = UnnumberedLayers(measured);
  } else if (settings.dense_layers) {
    info.dense_layers = *settings.dense_layers;
  }
  const size_t needed =
      std::max<size_t>({measured.total, info.moe_layers + info.dense_layers.size(),
                        info.dense_layers.empty() ? 0 : size_t{info.dense_layers.back()} + 1});
  info.total_layers = std::max(needed, settings.total_layers);

  if (!measured.numbers.empty() || settings.dense_layers) info.numbering.numbers = info.MoeRows();
  if (settings.total_layers != 0) info.numbering.total = info.total_layers;
  // A file for the server follows the server's own count, not a setting older than the import.
  if (measured.total != 0) info.numbering.total = needed;
  return info;
}

void CheckChange(const ModelSettings& change, const ModelSettings& result, const Dataset& dataset) {
  const size_t experts = HoldsRankTimes(dataset) ? 0 : MeasuredExperts(dataset);
  Require(change.experts == 0 || experts == 0 || change.experts == experts,
          "what was imported has ", experts, " experts, so their number cannot become ",
          change.experts);
  if (!change.dense_layers && change.total_layers == 0) return;

  const ModelInfo info = ResolveModelInfo(dataset, result);
  const size_t needed = info.moe_layers + info.dense_layers.size();
  size_t total = std::max(result.total_layers, MeasuredNumbering(dataset).total);
  if (total == 0) total = info.moe_layers != 0 ? needed : kMaxLayers;
  Require(info.dense_layers.empty() || info.dense_layers.back() < total, "dense layer ",
          info.dense_layers.empty() ? 0 : info.dense_layers.back(), " is not among the model's ",
          total, " layers; --layers sets their number");
  Require(needed <= total, info.moe_layers, " MoE layers and ", info.dense_layers.size(),
          " dense ones do not fit in ", total, " layers; --layers must be at least ", needed);
}

std::vector<uint32_t> ParseLayerLists(const std::vector<std::string>& lists) {
  std::vector<uint32_t> layers;
  for (std::string list : lists) {
    if (list == "none") continue;
    std::ranges::replace(list, ',', ' ');
    std::istringstream items(list);
    for (std::string item; items >> item;) AppendLayers(item, layers);
  }
  return layers;
}

std::string FormatLayerList(const std::vector<uint32_t>& layers) {
  std::string text;
  for (size_t first = 0, last = 0; first < layers.size(); first = ++last) {
    while (last + 1 < layers.size() && layers[last + 1] == layers[last] + 1) ++last;
    text += StrCat(first == 0 ? "" : ",", layers[first]);
    if (last > first) text += StrCat("-", layers[last]);
  }
  return text.empty() ? "none" : text;
}

}  // namespace gs::hotspot
