// Where a tensor lies in a checkpoint's files.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "files/input_file.hpp"
#include "weights/weight.hpp"

namespace gs::checkpoint {

struct StoredTensor {
  std::string type;                   // As the file names it.
  std::optional<BlockFormat> format;  // Absent if kernels do not read that type.
  Shape shape;
  FilePtr file;
  size_t offset = 0;
  size_t bytes = 0;
  Weight decoded;  // Set if several of the file's tensors make up this one.
};

using StoredTensors = std::map<std::string, StoredTensor>;

// Fails if two tensors of one file share bytes, or the file ends before one of them does.
void RequireWholeAndApart(const StoredTensors& tensors);

// Fails if the name is taken.
void AddTensor(StoredTensors& tensors, const std::string& name, StoredTensor tensor);

// `name` tells it from all other tensors of the model. It fails if the type is not supported.
Weight WeightOf(const std::string& name, const StoredTensor& tensor);

}  // namespace gs::checkpoint
