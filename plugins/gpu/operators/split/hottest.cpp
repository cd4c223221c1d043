#include "operators/split/hottest.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "gearshift/io/step_output.hpp"

namespace gs::gpu {
namespace {

Json CellsOfStore(Host host, std::string_view store, std::string_view label) {
  Json any_stage = {{"input", store}};
  if (!label.empty()) any_stage["label"] = label;
  Json decoding = any_stage;
  decoding["stage"] = "decode";
  std::string shown;
  const OwnedStatus absent(
      Guard([&] { shown = host.RunStep("hotspot.show", JsonText(decoding)); }));
  if (absent) shown = host.RunStep("hotspot.show", JsonText(any_stage));
  return Json::parse(shown).at("cells");
}

}  // namespace

std::vector<std::vector<size_t>> RankExperts(Host host, std::string_view store,
                                             std::string_view label) {
  std::map<size_t, std::vector<double>> loads_by_layer;
  double total = 0;
  for (const Json& cell : CellsOfStore(host, store, label)) {
    if (cell.at("expert").get<int64_t>() < 0) continue;  // A dense layer.
    const auto expert = cell.at("expert").get<size_t>();
    std::vector<double>& loads = loads_by_layer[cell.at("layer").get<size_t>()];
    loads.resize(std::max(loads.size(), expert + 1));
    loads[expert] += cell.at("load").get<double>();
    total += cell.at("load").get<double>();
  }
  Require(total > 0, store, " has no load of experts");

  std::vector<std::vector<size_t>> ranked;
  for (const auto& layer : loads_by_layer) {
    const std::vector<double>& loads = layer.second;
    std::vector<size_t>& experts = ranked.emplace_back(loads.size());
    std::iota(experts.begin(), experts.end(), 0);
    std::ranges::sort(experts, {},
                      [&](size_t expert) { return std::pair(-loads[expert], expert); });
  }
  return ranked;
}

}  // namespace gs::gpu
