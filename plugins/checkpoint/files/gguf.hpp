// GGUF files, versions 2 and 3.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "files/stored_tensor.hpp"

namespace gs::checkpoint {

// One of the three lists is filled. A single value is a list of one.
struct GgufValue {
  bool is_array = false;
  bool is_boolean = false;
  std::vector<int64_t> integers;
  std::vector<double> numbers;
  std::vector<std::string> texts;
};

struct GgufVisitor {
  std::function<bool(std::string_view key, bool is_array)> wants;
  std::function<void(const std::string& key, const GgufValue& value)> visit;
};

// Shows the metadata, and returns the tensors of this one file.
StoredTensors ReadGguf(const FilePtr& file, const GgufVisitor& visitor);

}  // namespace gs::checkpoint
