// A YAML file as a tree in which every part knows its place, and every scalar is still text.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace gs::framework {

struct YamlNode {
  enum class Kind { kNull, kScalar, kList, kMap };

  struct Entry {
    std::string name;
    std::string place;
    std::shared_ptr<const YamlNode> value;
  };

  Kind kind = Kind::kNull;
  std::string place;  // FILE:LINE:COLUMN
  std::string text;
  std::vector<std::shared_ptr<const YamlNode>> items;
  std::vector<Entry> entries;  // With distinct names, and with merge keys applied.
};

// The limits are 1 MiB, 32 levels, and 100,000 values of 4 MiB in all once aliases are expanded.
std::shared_ptr<const YamlNode> ReadYamlFile(const std::string& path);

}  // namespace gs::framework
