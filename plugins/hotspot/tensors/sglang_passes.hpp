// SGLang's recorder in the modes per_pass and per_token, which write a file for each rank.
#pragma once

#include <string>
#include <vector>

#include "arrays/pickle.hpp"
#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

inline constexpr size_t kMaxPassRecords = size_t{1} << 21;  // Of all ranks together.

bool IsPassRecording(const Pickle& pickle);

// Sums the ranks and folds slots into experts. Each forward pass is a window.
void ReadPassRecordings(const std::vector<std::string>& paths, const LoadSink& sink);

// The same for the recording that one file belongs to, whose other ranks are among the candidates.
void ReadPassRecordingOf(const std::string& path, const std::vector<std::string>& candidates,
                         const LoadSink& sink);

}  // namespace gs::hotspot
