// Finds the files of a dump wherever they lie in a folder.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace gs::hotspot {

inline constexpr size_t kMaxFolderDepth = 8;
inline constexpr size_t kMaxFolderEntries = 1'000'000;

// The paths of the regular files in a folder and in 8 levels of folders below it, sorted, without
// hidden ones. Links are followed, but no folder is entered twice. What cannot be read is left out,
// and described to `skipped`.
std::vector<std::string> FindFiles(const std::string& folder,
                                   const std::function<void(const std::string&)>& skipped = {});

}  // namespace gs::hotspot
