#include "gearshift/io/links.hpp"

#include <filesystem>

#include "gearshift/io/files.hpp"

namespace gs {

std::string DestinationOf(const std::string& path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  std::filesystem::path end = std::filesystem::absolute(path, error);
  for (int links = 0; links < kMaxLinks && is_symlink(end, error); ++links) {
    end = end.parent_path() / read_symlink(end, error);
  }
  const std::filesystem::path real = weakly_canonical(end, error);
  return WithoutTrailingSlashes(error ? end.lexically_normal() : real);
}

bool LiesIn(const std::string& path, const std::string& folder) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder, ignored)) return false;
  const std::string prefix = std::filesystem::path(DestinationOf(folder)) / "";
  return (DestinationOf(FolderOf(path)) + '/').starts_with(prefix) ||
         (DestinationOf(path) + '/').starts_with(prefix);
}

}  // namespace gs
