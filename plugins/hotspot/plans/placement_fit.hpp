// Reads a placement file for use with a given load.
#pragma once

#include <string>

#include "dumps/placement_file.hpp"
#include "gearshift/cpp/expert_load.hpp"
#include "gearshift/cpp/host.hpp"

namespace gs::hotspot {

// Reads any of the three formats. The result has one row for each of the load's layers, and passes
// RequireFit; otherwise the error names the file and what differs. Of `load`, the layers, experts,
// flags and numbering are used, and its ranks if neither the file nor `ranks` tells them.
Placement ReadPlacementFor(const Host& host, const std::string& path, const LoadShape& load,
                           size_t ranks = 0);

// The same, but without the row of multi-token prediction if the load has one and the file has not.
// ReadPlacementFor makes that row contiguous, as vLLM-Ascend does.
Placement FitToLoad(const Host& host, PlacementFile file, LoadShape load, size_t ranks);

// With one more layer, which is contiguous.
Placement WithDraftRow(Placement placement, size_t experts);

// The shape without its row of multi-token prediction, if it has one.
LoadShape WithoutDraftRow(LoadShape load);

}  // namespace gs::hotspot
