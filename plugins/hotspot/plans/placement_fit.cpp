#include "plans/placement_fit.hpp"

#include "plans/scoring.hpp"

namespace gs::hotspot {

LoadShape WithoutDraftRow(LoadShape load) {
  if ((load.flags & GS_LOAD_HAS_DRAFT) == 0 || load.layers < 2) return load;
  load.flags &= ~uint32_t{GS_LOAD_HAS_DRAFT};
  --load.layers;
  if (LayerNumbering& numbering = load.numbering; !numbering.numbers.empty()) {
    if (numbering.numbers.back() < numbering.total) --numbering.total;
    numbering.numbers.pop_back();
  }
  return load;
}

Placement FitToLoad(const Host& host, const PlacementFile& file, LoadShape load, size_t ranks) {
  Require(load.layers > 0 && load.experts > 0, file.path, ": cannot fit it to a model of ",
          load.layers, " layers and ", load.experts, " experts");
  for (const std::string& warning : file.warnings) host.Log(GS_LOG_WARNING, warning);
  if (file.format == PlacementFile::Format::kSglang || file.placement.layers + 1 == load.layers) {
    load = WithoutDraftRow(load);
  }
  if (ranks == 0 && load.ranks > 0 && !file.tells_ranks()) {
    ranks = load.ranks;
    host.Log(GS_LOG_WARNING, file.path, " does not tell its ranks; taking the load's ", ranks,
             ". Give --ranks if it is meant for another number");
  }
  Placement placement = FitPlacement(file, load.layers, load.numbering, ranks);
  WithContext([&] { RequireFit(placement, load.layers, load.experts); }, file.path);
  return placement;
}

Placement ReadPlacementFor(const Host& host, const std::string& path, const LoadShape& load,
                           size_t ranks) {
  Placement placement = FitToLoad(host, ReadPlacementFile(path), load, ranks);
  if (placement.layers < load.layers) {
    const Placement draft = ContiguousPlacement(1, load.experts, placement.ranks, placement.slots);
    placement.experts.insert(placement.experts.end(), draft.experts.begin(), draft.experts.end());
    placement.layers = load.layers;
    std::vector<uint32_t>& numbers = placement.numbering.numbers;
    if (!numbers.empty()) numbers.push_back(numbers.back() + 1);
  }
  return placement;
}

}  // namespace gs::hotspot
