// Reads the SQLite database that Ascend's profiler exports.
#pragma once

#include <string>
#include <string_view>

#include "traces/timeline.hpp"

namespace gs::hotspot {

bool IsProfilerDatabase(const std::string& path, std::string_view head);

Timeline ReadProfilerDatabase(const std::string& path, const TraceProgress& progress);

}  // namespace gs::hotspot
