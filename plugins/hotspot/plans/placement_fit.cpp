#include "plans/placement_fit.hpp"

#include <algorithm>

#include "plans/scoring.hpp"

namespace gs::hotspot {
namespace {

// Whether a planned file ends as WithDraftRow leaves it, with a row that the load lacks.
bool HasAddedDraftRow(const PlacementFile& file, const LoadShape& load) {
  const Placement& all = file.placement;
  if (file.format == PlacementFile::Format::kSglang || all.layers != load.layers + 1) return false;
  const Placement contiguous = ContiguousPlacement(all.layers, load.experts, all.ranks, all.slots);
  return all.experts != contiguous.experts &&
         std::ranges::equal(all.Layer(load.layers), contiguous.Layer(load.layers));
}

}  // namespace

Placement WithDraftRow(Placement placement, size_t experts) {
  const Placement draft = ContiguousPlacement(1, experts, placement.ranks, placement.slots);
  placement.experts.insert(placement.experts.end(), draft.experts.begin(), draft.experts.end());
  ++placement.layers;
  std::vector<uint32_t>& numbers = placement.numbering.numbers;
  if (!numbers.empty()) {
    numbers.push_back(
        std::max(numbers.back() + 1, static_cast<uint32_t>(placement.numbering.total)));
  }
  return placement;
}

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

Placement FitToLoad(const Host& host, PlacementFile file, LoadShape load, size_t ranks) {
  Require(load.layers > 0 && load.experts > 0, file.path, ": cannot fit it to a model of ",
          load.layers, " layers and ", load.experts, " experts");
  for (const std::string& warning : file.warnings) host.Log(GS_LOG_WARNING, warning);
  if (file.format == PlacementFile::Format::kSglang || file.placement.layers + 1 == load.layers) {
    load = WithoutDraftRow(load);
  }
  if (HasAddedDraftRow(file, load)) {
    host.Log(GS_LOG_WARNING, file.path,
             " has one layer more than the load; taking the last, which "
             "is contiguous, for multi-token prediction");
    Placement& rows = file.placement;
    rows.experts.resize(--rows.layers * rows.ranks * rows.slots);
    if (!rows.numbering.numbers.empty()) rows.numbering.numbers.pop_back();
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
  if (placement.layers == load.layers) return placement;
  return WithDraftRow(std::move(placement), load.experts);
}

}  // namespace gs::hotspot
