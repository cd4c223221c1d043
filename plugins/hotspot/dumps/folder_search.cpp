// Finds the files of a dump wherever they lie in a folder.
#include "dumps/folder_search.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <system_error>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {

// Level by level, so that a folder with two names is entered by the shorter way.
std::vector<std::string> FindFiles(const std::string& folder,
                                   const std::function<void(const std::string&)>& skipped) {
  std::vector<std::string> files;
  std::vector<std::string> level = {WithoutTrailingSlashes(folder)};
  std::set<std::pair<dev_t, ino_t>> entered;
  size_t entries = 0;
  for (size_t depth = 0; !level.empty(); ++depth) {
    for (const std::string& path : std::exchange(level, {})) {
      try {
        struct stat status{};
        if (stat(path.c_str(), &status) != 0) {
          Fail(GS_INVALID_ARGUMENT, path, ": ", std::generic_category().message(errno));
        }
        if (S_ISREG(status.st_mode)) files.push_back(path);
        if (!S_ISDIR(status.st_mode) || depth > kMaxFolderDepth) continue;
        if (!entered.emplace(status.st_dev, status.st_ino).second) continue;
        for (const std::string& name : ListFolder(path)) level.push_back(StrCat(path, '/', name));
      } catch (const Error& error) {
        if (depth == 0) throw;
        if (skipped) skipped(StrCat("skipped ", error.what()));
      }
      Require(++entries + level.size() <= kMaxFolderEntries, folder, ": it holds more than ",
              kMaxFolderEntries, " files and folders; name the dump's own folder");
    }
  }
  std::ranges::sort(files);
  return files;
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace gs::hotspot
