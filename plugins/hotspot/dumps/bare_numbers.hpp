// A table or array that no server's format vouches for: a CSV, an .npy, a tensor, a JSON list.
#pragma once

#include <string>

#include "dumps/dense_layers.hpp"

namespace gs::hotspot {

// Sends counts as they are, and counts the ids of chosen experts. Refuses numbers that seem to be
// neither, unless the user has stated what they are. `doubt_if_unalike` is a further cause to
// refuse rows that do not add up alike. The caller adds the file's name to an error.
void SendBareNumbers(const ExpertWindows& numbers, const LoadSource& source, const LoadSink& sink,
                     const std::string& doubt_if_unalike = "");

}  // namespace gs::hotspot
