// Brings checked datasets from a temporary store into a user's.
#pragma once

#include <string>
#include <vector>

#include "store/store.hpp"

namespace gs::hotspot {

// In one transaction. Returns the datasets that changed, as they are now.
std::vector<Dataset> MergeIntoStore(Host host, const std::string& path, const Store& source);

}  // namespace gs::hotspot
