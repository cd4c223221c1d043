// The tensors of a folder's model.safetensors, or of the shards that its index names.
#pragma once

#include <set>

#include "files/json_file.hpp"
#include "files/stored_tensor.hpp"

namespace gs::checkpoint {

inline constexpr const char* kSafetensorsFile = "model.safetensors";
inline constexpr const char* kSafetensorsIndex = "model.safetensors.index.json";

StoredTensors ReadSafetensors(const FilePtr& file);

// The files that a folder's index names. Empty if it has none.
std::set<std::string> ShardsOfFolder(const std::string& folder);

StoredTensors ReadSafetensorsFolder(const std::string& folder, const FileOpener& open);

}  // namespace gs::checkpoint
