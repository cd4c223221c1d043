// Asks a backend for its records.
#pragma once

#include <vector>

#include "gearshift/backend.h"
#include "gearshift/cpp/host.hpp"
#include "gearshift/feature.h"

namespace gs::feature {

// Returns copies, whose fields are still unchecked. UNSUPPORTED if the backend has no such query.
std::vector<gs_feature_record> QueryRecords(Feature<gs_backend> backend);

}  // namespace gs::feature
