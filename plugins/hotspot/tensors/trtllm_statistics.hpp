// TensorRT-LLM's expert statistics: a folder with meta_info.json and rank<r>.safetensors.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// The rank in a name such as rank3.safetensors.
std::optional<size_t> StatisticsRank(std::string_view file_name);

// Sums the ranks. Each iteration is a window. The user must state the placement, or that there was
// none.
void ReadTrtllmStatistics(const std::string& folder, const StatedFacts& stated,
                          const LoadSink& sink);

}  // namespace gs::hotspot
