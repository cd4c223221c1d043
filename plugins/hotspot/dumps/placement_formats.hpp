// The parsers behind ReadPlacementFile.
#pragma once

#include <string>

#include "dumps/placement_file.hpp"

namespace gs::hotspot {

inline constexpr int32_t kMaxExpertId = GS_MAX_LOAD_CELLS - 1;
inline constexpr std::string_view kSglangMapKey = "physical_to_logical_map";
inline constexpr std::string_view kSglangRecordedMapKey = "last_physical_to_logical_map";
inline constexpr std::string_view kPlacementWithoutRanks =
    "this placement has no load and does not tell the number of ranks, so it cannot be "
    "imported. Give it to `hotspot score --placement` or `hotspot plan --from`, with --ranks";

PlacementFile ReadArrayPlacement(const std::string& path, std::string_view head);
PlacementFile ReadJsonPlacement(const std::string& path);
PlacementFile ReadYamlPlacement(const std::string& path, const std::string& text);

// With one slot on each rank, a file cannot tell a shared-expert rank from a replica of expert 0.
// This moves the border between the two kinds to where it is known to be, if the file allows it.
Placement WithSharedRanks(const Placement& placement, size_t shared_ranks);

}  // namespace gs::hotspot
