// Temporary folders and whole files.
#include "support/temp_dir.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "gearshift/cpp/error.hpp"

namespace gs::testing {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "gearshift-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) Fail(GS_IO_ERROR, "cannot make ", path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(std::string_view name, std::string_view contents) const {
  std::string file = *this / name;
  WriteFile(file, contents);
  return file;
}

void WriteFile(const std::string& path, std::string_view contents) {
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  const std::string draft = path + ".draft";
  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  if (!file) Fail(GS_IO_ERROR, "cannot write ", path);
  std::filesystem::rename(draft, path);
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) Fail(GS_IO_ERROR, "cannot read ", path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace gs::testing
