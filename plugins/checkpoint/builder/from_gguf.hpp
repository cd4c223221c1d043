// A GGUF file in transformers' terms, so that an architecture is written once for both.
#pragma once

#include <string>

#include "files/checkpoint.hpp"

namespace gs::checkpoint {

// In both, what has no other name keeps its own: a key without the architecture before it.
Json SettingsFromGguf(const Checkpoint& file);
std::string TensorNameFromGguf(const Checkpoint& file, const std::string& stored);

// The converter has reordered the rows of Q and K, so that adjacent elements turn together.
bool HasAdjacentPairs(const Checkpoint& file);

}  // namespace gs::checkpoint
