// A library that this process could load, judged from the outside.
#pragma once

#include <string>

#include "registry/elf_file.hpp"
#include "registry/manifest.hpp"

namespace gs::framework {

struct PluginFile {
  // Throws the reason for refusing the file, and what to do about it.
  static PluginFile Inspect(const std::string& path, const ElfContents& contents);
  static PluginFile Inspect(const std::string& path) { return Inspect(path, ReadElfFile(path)); }

  std::string path;  // Canonical.
  std::string manifest_text;
  Manifest manifest;
  size_t folder = 0;  // Its folder's position in the search order.
};

}  // namespace gs::framework
