#include "files/input_file.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "gearshift/cpp/error.hpp"

namespace gs::checkpoint {

FilePtr OpenPlainFile(const std::string& path) {
  std::error_code error;
  // This also refuses a pipe, whose opening might never end.
  const size_t size = std::filesystem::file_size(path, error);
  Require(!error, "cannot read the file: ", error.message());
  const auto read = [path](size_t offset, std::span<std::byte> out) {
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset));
    if (file.read(reinterpret_cast<char*>(out.data()), std::ssize(out))) return;
    Fail(GS_IO_ERROR, "cannot read the file: ",
         file.eof() ? "it has become shorter" : std::generic_category().message(errno));
  };
  return std::make_shared<InputFile>(InputFile{path, size, read});
}

void RequireInsideFolder(const std::string& name) {
  const std::filesystem::path path = name;
  Require(!name.empty() && name.find('\0') == std::string::npos && path.is_relative() &&
              std::count(path.begin(), path.end(), "..") == 0,
          "'", name, "' is not a name within the checkpoint's folder");
}

void RequireNoLfsPointer(const InputFile& file) {
  constexpr std::string_view kPointer = "version https://git-lfs";
  std::string start(std::min(file.size, kPointer.size()), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  Require(start != kPointer, "it is a Git LFS pointer; fetch the weights with `git lfs pull`");
}

}  // namespace gs::checkpoint
