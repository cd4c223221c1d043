// Streams trace_view.json, which is in Chrome's trace event format.
#pragma once

#include <string>
#include <string_view>

#include "gearshift/cpp/expert_load.hpp"
#include "traces/timeline.hpp"

namespace gs::hotspot {

inline constexpr size_t kMaxTraceProcesses = 16384;

// Judges by a file's first bytes.
bool IsTraceJson(std::string_view head);

Timeline ReadTraceJson(const std::string& path, const LoadSink& sink,
                       const TraceProgress& progress);

}  // namespace gs::hotspot
