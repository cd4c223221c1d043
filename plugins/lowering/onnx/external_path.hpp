// Where a model's external data may lie. A stranger's model must not read the user's other files.
#pragma once

#include <filesystem>

namespace gs::lowering {

// The file at a tensor's location, for a model at an absolute path. Throws if the location, or a
// link on its way, leads anywhere but to the model's own files.
std::filesystem::path ExternalPath(const std::filesystem::path& model,
                                   const std::filesystem::path& location);

}  // namespace gs::lowering
