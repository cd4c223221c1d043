// An input that stands for files.
#include "fuzz/files.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "gearshift/cpp/error.hpp"
#include "support/temp_dir.hpp"

namespace gs::fuzz {
namespace {

constexpr std::string_view kBeforeName = "\n==> ";
constexpr std::string_view kAfterName = " <==\n";

bool StaysInFolder(std::string_view name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '/';
  };
  return !name.empty() && name.find("..") == name.npos && std::ranges::all_of(name, is_plain);
}

}  // namespace

std::vector<InputFile> FilesOf(std::string_view input) {
  std::vector<InputFile> files;
  if (!input.starts_with(kBeforeName.substr(1))) return files;
  input.remove_prefix(kBeforeName.size() - 1);
  for (size_t end = 0; (end = input.find(kAfterName)) != input.npos;) {
    const std::string_view name = input.substr(0, end);
    if (!StaysInFolder(name)) break;
    input.remove_prefix(end + kAfterName.size());
    files.push_back({std::string(name), input.substr(0, input.find(kBeforeName))});
    input.remove_prefix(std::min(input.size(), files.back().contents.size() + kBeforeName.size()));
  }
  return files;
}

std::string WriteFiles(const std::vector<InputFile>& files) {
  static const testing::TempDir kScratch;
  Require(!files.empty(), "the input has no files");
  std::string folder = kScratch / "input";
  std::filesystem::remove_all(folder);
  try {
    for (const InputFile& file : files) {
      testing::WriteFile(StrCat(folder, '/', file.name), file.contents);
    }
  } catch (const std::filesystem::filesystem_error& clash) {
    Fail(GS_INVALID_ARGUMENT, clash.what());
  }
  return folder;
}

std::string FirstFileOf(std::string_view input) {
  const std::vector<InputFile> files = FilesOf(input);
  const std::string folder = WriteFiles(files);
  return StrCat(folder, '/', files[0].name);
}

}  // namespace gs::fuzz
