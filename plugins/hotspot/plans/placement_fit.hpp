// Reads a placement file for use with a given load.
#pragma once

#include <string>

#include "gearshift/cpp/expert_load.hpp"
#include "gearshift/cpp/host.hpp"

namespace gs::hotspot {

// Reads any of the three formats. The result has one row for each of the load's layers, and passes
// RequireFit; otherwise the error names the file and what differs. Of `load`, the layers, experts,
// flags and numbering are used, and its ranks if neither the file nor `ranks` tells them.
Placement ReadPlacementFor(const Host& host, const std::string& path, const LoadShape& load,
                           size_t ranks = 0);

}  // namespace gs::hotspot
