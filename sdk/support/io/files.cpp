// Whole files and folders, with errors that name the path.
#include "gearshift/io/files.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "gearshift/cpp/error.hpp"

namespace gs {

namespace fs = std::filesystem;

bool IsFile(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::string WithoutTrailingSlashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string BaseName(const std::string& path) {
  const fs::path normal = fs::path(path).lexically_normal();
  return (normal.has_filename() ? normal : normal.parent_path()).filename();
}

std::vector<std::string> ListFolder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::string name = entry.path().filename();
    if (!name.starts_with('.')) names.push_back(std::move(name));
  }
  Require(!error, folder, ": cannot list the folder: ", error.message());
  std::sort(names.begin(), names.end());
  return names;
}

void MakeFolder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) Fail(GS_IO_ERROR, folder, ": cannot make the folder: ", error.message());
}

std::string ReadFile(const std::string& path, size_t max_bytes) {
  std::error_code error;
  // This also refuses a pipe or a device, whose reading might never end.
  const uintmax_t size = fs::file_size(path, error);
  Require(!error, path, ": cannot read the file: ", error.message());
  Require(size <= max_bytes, path, ": it has ", size, " bytes; the limit is ", max_bytes);

  std::string contents(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(contents.data(), std::ssize(contents))) {
    Fail(GS_IO_ERROR, path, ": cannot read the file: ", std::generic_category().message(errno));
  }
  return contents;
}

}  // namespace gs
