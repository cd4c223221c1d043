// Finds the elements of a model's tensors: in its file, in external files, or in typed fields.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "graph/graph.hpp"
#include "onnx/model_file.hpp"

namespace gs::lowering {

class TensorReader {
 public:
  TensorReader(const std::string& model_path, std::shared_ptr<const MappedFile> model_file);

  // A constant value with no name. Mapped elements are not touched.
  Value Read(const FileTensor& tensor);

  const auto& external_files() const { return external_files_; }

 private:
  ConstantPtr ReadExternal(const onnx::Tensor& message, const gs_tensor& tensor);
  std::shared_ptr<const MappedFile> MapExternal(const std::string& location);

  std::filesystem::path model_path_;
  std::shared_ptr<const MappedFile> model_file_;
  std::map<std::string, std::shared_ptr<const MappedFile>> external_files_;
};

}  // namespace gs::lowering
