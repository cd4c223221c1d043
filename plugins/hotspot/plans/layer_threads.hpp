// Shares a model's layers among threads.
#pragma once

#include <functional>

#include "gearshift/cpp/host.hpp"

namespace gs::hotspot {

// Calls plan_layer once for each layer, and logs progress when that takes long. 0 threads means the
// CPUs that the process may use. The error thrown is the lowest layer's, whatever the timing.
void PlanLayersInParallel(const Host& host, size_t layers, size_t threads,
                          const std::function<void(size_t)>& plan_layer);

}  // namespace gs::hotspot
