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

struct FileGraph;

struct FileAttribute {
  onnx::Attribute message;
  FileTensor tensor;
  std::vector<FileGraph> graph;  // At most one.
};

struct FileNode {
  onnx::Node message;
  std::vector<FileAttribute> attributes;
};

struct FileGraph {
  onnx::Graph message;
  std::vector<FileNode> nodes;
  std::vector<FileTensor> initializers;
};

struct ModelFile {
  onnx::Model model;
  FileGraph graph;
};

// The result borrows the file's bytes.
ModelFile ParseModelFile(Bytes file);

}  // namespace gs::lowering
