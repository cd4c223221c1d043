// Parses an ONNX file, leaving the elements of its tensors where they lie.
#pragma once

#include <optional>
#include <vector>

#include "onnx_subset.pb.h"
#include "support/mapped_file.hpp"

namespace gs::lowering {

// Each message lacks the fields that its struct holds beside it.

struct FileTensor {
  onnx::Tensor message;
  std::optional<Bytes> elements;  // Absent if they are external, or need decoding.
};

struct FileAttribute {
  onnx::Attribute message;
  FileTensor tensor;
};

struct FileNode {
  onnx::Node message;
  std::vector<FileAttribute> attributes;
};

struct ModelFile {
  onnx::Model model;
  onnx::Graph graph;
  std::vector<FileNode> nodes;
  std::vector<FileTensor> initializers;
};

// The result borrows the file's bytes.
ModelFile ParseModelFile(Bytes file);

}  // namespace gs::lowering
