// The part of `plugins check` that runs a plugin's code, in a helper process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host.hpp"

namespace gs::framework {

struct Examination {
  static Examination FromWords(const Strings& words);
  Strings ToWords() const;

  std::string path;
  std::optional<size_t> feature;  // Whose suites run, by its place in the manifest.
  uint64_t seed = 0;
  std::string scratch_folder;
  Strings samples;
};

// Tells of each check as it begins and ends. The last, "destroy", ends with the process.
void Examine(const HostSettings& settings, const Examination& examination);

const PluginFile& PluginAt(const Host& host, const std::string& path);

}  // namespace gs::framework
