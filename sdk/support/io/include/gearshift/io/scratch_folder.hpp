// A new temporary folder that only this user can enter. It goes with all that it holds.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "gearshift/cpp/error.hpp"

namespace gs {

class ScratchFolder {
 public:
  // The purpose becomes a part of its name.
  explicit ScratchFolder(const char* purpose)
      : path_(std::filesystem::temp_directory_path() / StrCat("gearshift-", purpose, "-XXXXXX")) {
    if (mkdtemp(path_.data()) == nullptr) Fail(GS_IO_ERROR, path_, ": cannot make the folder");
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace gs
