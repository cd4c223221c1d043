// Looks inside a shared library without running any of it.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <vector>

namespace gs::framework {

struct ElfContents {
  // True if it imports or exports the symbol. A file without section headers names none.
  bool Names(const std::string& symbol) const {
    // std::string::find stops at every underscore, and is many times slower here.
    const size_t with_zero = symbol.size() + 1;
    return memmem(dynamic_names.data(), dynamic_names.size(), symbol.c_str(), with_zero) != nullptr;
  }

  std::string manifest;
  std::string dynamic_names;
};

// Throws the reason, and what to do about it, unless the file is a whole library for this machine
// with a manifest. The system's loader would die of SIGBUS on most truncated files.
ElfContents ReadElfFile(const std::string& path);

// The manifest alone, with fewer reads and checks. Empty where even those refuse the file.
std::string PeekAtManifest(const std::string& path);

// The symbols that it defines for others. Only a file with section headers tells them.
std::optional<std::vector<std::string>> ReadExports(const std::string& path);

}  // namespace gs::framework
