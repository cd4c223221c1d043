// --recorded-under: for load whose columns are experts or slots, and which cannot tell.
#pragma once

#include "dumps/placement_file.hpp"

namespace gs::hotspot {

// Refuses the file of a server that moves its experts as it runs.
PlacementFile ReadRecordedPlacement(const std::string& path);

// `shape` has columns of experts. If the user named a placement, they become its slots.
// `likely_ranks` serves where neither that file nor the user tells the ranks.
void BeginLoadAsRecorded(LoadShape shape, const StatedFacts& stated, const LoadSink& sink,
                         size_t likely_ranks = 0);

}  // namespace gs::hotspot
