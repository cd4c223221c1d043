// Paths as strings of bytes, which need not be UTF-8.
#include "base/paths.hpp"

#include <filesystem>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs::framework {

namespace fs = std::filesystem;

std::string WorkingFolder() {
  std::error_code error;
  const fs::path folder = fs::current_path(error);
  if (error) Fail(GS_IO_ERROR, "cannot find the working folder: ", error.message());
  return folder;
}

std::string CanonicalPath(const std::string& path) {
  std::string absolute = ResolvePath(path, path.starts_with('/') ? "/" : WorkingFolder());
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(absolute, error);
  if (error) return absolute;
  return canonical;
}

std::string CanonicalFolderOf(const std::string& file) { return CanonicalPath(FolderOf(file)); }

std::string ResolvePath(const std::string& path, const std::string& folder) {
  fs::path resolved = folder;
  // After a name that may be a link, only the system can tell where ".." leads.
  bool canonical = true;
  for (const fs::path& part : fs::path(path)) {
    if (part.empty() || part == ".") continue;
    canonical = canonical && part == "..";
    resolved = canonical ? resolved.parent_path() : resolved / part;
  }
  return resolved;
}

}  // namespace gs::framework
