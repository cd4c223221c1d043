// Parses an ONNX file, leaving the elements of its tensors where they lie.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx_subset.pb.h"
#include "support/source_file.hpp"

namespace gs::lowering {

// Each message lacks the fields that its struct holds beside it.

struct FileTensor {
  onnx::Tensor message;
  std::optional<Extent> elements;  // Absent if they are external, or need decoding.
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
  std::optional<int64_t> opset;  // If it comes from a function, which imports its own.
};

struct FileGraph {
  onnx::Graph message;
  std::vector<FileNode> nodes;
  std::vector<FileTensor> initializers;
};

struct FileFunction {
  onnx::Function message;
  std::vector<FileNode> nodes;
  std::vector<FileAttribute> defaults;
};

struct ModelFile {
  onnx::Model model;
  FileGraph graph;
  std::vector<FileFunction> functions;
};

// The standard domain has two spellings.
inline std::string DomainOf(const std::string& spelling) {
  return spelling == "ai.onnx" ? "" : spelling;
}

// The name only serves to tell another format.
ModelFile ParseModelFile(const SourceFile& file, std::string_view name);

}  // namespace gs::lowering
