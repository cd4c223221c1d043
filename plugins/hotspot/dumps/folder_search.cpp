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
namespace {

struct stat StatusOfEntry(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    Fail(GS_INVALID_ARGUMENT, path, ": ", std::generic_category().message(errno));
  }
  return status;
}

struct FolderWalk {
  std::vector<std::string> files;
  std::vector<std::string> next_level;
  std::set<std::pair<dev_t, ino_t>> entered;

  void Visit(const std::string& path, bool may_enter) {
    const struct stat status = StatusOfEntry(path);
    if (S_ISREG(status.st_mode)) files.push_back(path);
    if (S_ISDIR(status.st_mode) && may_enter &&
        entered.emplace(status.st_dev, status.st_ino).second) {
      for (const std::string& name : ListFolder(path))
        next_level.push_back(StrCat(path, '/', name));
    }
  }
};

}  // namespace

// Level by level, so that a folder with two names is entered by the shorter way.
std::vector<std::string> FindFiles(const std::string& folder,
                                   const std::function<void(const std::string&)>& skipped) {
  FolderWalk walk;
  walk.Visit(WithoutTrailingSlashes(folder), true);
  size_t entries = 0;
  for (size_t depth = 1; !walk.next_level.empty(); ++depth) {
    for (const std::string& path : std::exchange(walk.next_level, {})) {
      try {
        walk.Visit(path, depth <= kMaxFolderDepth);
      } catch (const Error& error) {
        if (skipped) skipped(StrCat("skipped ", error.what()));
      }
      Require(++entries + walk.next_level.size() <= kMaxFolderEntries, folder,
              ": it holds more than ", kMaxFolderEntries,
              " files and folders; name the dump's own folder");
    }
  }
  std::ranges::sort(walk.files);
  return std::move(walk.files);
}

}  // namespace gs::hotspot
