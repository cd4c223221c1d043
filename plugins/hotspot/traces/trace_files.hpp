// Finds the traces in a folder, and the rank that each belongs to.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

inline constexpr size_t kMaxTraceFiles = 8192;

struct TraceFile {
  enum class Format { kJson, kDatabase };

  std::string path;
  Format format = Format::kJson;
};

std::optional<TraceFile> RecognizeTrace(const std::string& path, std::string_view head);

bool FolderHasTraces(const std::string& folder);

// One for each rank, from 0. Refuses a gap and a repeat.
std::vector<TraceFile> TracesByRank(const std::string& folder, const LoadSink& sink);

}  // namespace gs::hotspot
