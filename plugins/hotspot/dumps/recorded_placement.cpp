// --recorded-under: for load whose columns are experts or slots, and which cannot tell.
#include "dumps/recorded_placement.hpp"

#include <algorithm>

#include "dumps/readers.hpp"

namespace gs::hotspot {

PlacementFile ReadRecordedPlacement(const std::string& path) {
  PlacementFile file = ReadPlacementFile(path);
  Require(file.is_static, path,
          ": layer_updates_per_iter is not 0, so the server moved experts while it recorded, and "
          "nothing tells where. Record again under a static placement");
  return file;
}

void BeginLoadAsRecorded(LoadShape shape, const StatedFacts& stated, const LoadSink& sink,
                         size_t likely_ranks) {
  if (stated.placement_path().empty()) return sink.BeginLoad(shape);
  const PlacementFile file = ReadRecordedPlacement(stated.placement_path());
  SendWarnings(file.warnings, sink);
  const auto divides = [&](size_t ranks) { return ranks > 0 && shape.columns % ranks == 0; };
  const size_t slots = file.placement.ranks * file.placement.slots;
  Require(slots == shape.columns, "it has ", shape.columns,
          " columns, so it was not recorded by "
          "slot under ",
          file.path, ", which has ", slots, " slots in a layer");
  const size_t ranks =
      divides(stated.ranks) || !divides(likely_ranks) ? stated.ranks : likely_ranks;
  const Placement placement =
      FitPlacement(file, shape.layers, shape.numbering, file.tells_ranks() ? 0 : ranks);
  shape.kind = GS_COLUMNS_SLOTS;
  shape.ranks = placement.ranks;
  shape.experts = stated.experts != 0
                      ? stated.experts
                      : static_cast<size_t>(std::ranges::max(placement.experts)) + 1;
  sink.SetPlacement(shape.stage, placement);
  sink.BeginLoad(shape);
}

}  // namespace gs::hotspot
