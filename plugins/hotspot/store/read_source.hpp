// Finds the reader for a file or folder, and reads it into a temporary store.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/input.hpp"
#include "store/store.hpp"

namespace gs::hotspot {

struct SourceContents {
  std::unique_ptr<Store> store;
  std::string reader;  // The feature's name.
  std::vector<std::string> warnings;
};

SourceContents ReadSource(Host host, const std::string& path, const Choice& choice,
                          const StatedFacts& stated = {});

}  // namespace gs::hotspot
