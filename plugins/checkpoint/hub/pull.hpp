// Brings a checkpoint from the hub into the cache.
#pragma once

#include <functional>
#include <string>

#include "gearshift/cpp/host.hpp"
#include "hub/hub_id.hpp"

namespace gs::checkpoint {

// Sees the folder with only its small files, and may throw to spare a long download.
using Preview = std::function<void(const std::string& folder)>;

// Returns the snapshot's folder, or a GGUF file in it. What the cache has is not fetched again, and
// serves when the hub does not.
std::string Pull(Host host, const HubId& id, bool with_weights, const Preview& preview = {});

}  // namespace gs::checkpoint
