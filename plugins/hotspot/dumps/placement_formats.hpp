// The parsers behind ReadPlacementFile.
#pragma once

#include <string>

#include "dumps/placement_file.hpp"

namespace gs::hotspot {

inline constexpr int32_t kMaxExpertId = GS_MAX_LOAD_CELLS - 1;

PlacementFile ReadJsonPlacement(const std::string& path);
PlacementFile ReadYamlPlacement(const std::string& path, const std::string& text);

// With one slot on each rank, a file cannot tell a shared-expert rank from a replica of expert 0.
// This moves the border between the two kinds to where it is known to be, if the file allows it.
Placement WithSharedRanks(const Placement& placement, size_t shared_ranks);

}  // namespace gs::hotspot
