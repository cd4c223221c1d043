// Finds the elements of a model's tensors: in its file, in external files, or in typed fields.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "caller_memory.hpp"
#include "graph/graph.hpp"
#include "onnx/model_file.hpp"
#include "onnx/skeleton.hpp"

namespace gs::lowering {

class TensorReader {
 public:
  // With a null path, all external data must be among the caller's files. With a skeleton, it
  // must be among those or the skeleton's.
  TensorReader(const char* model_path, const Skeleton* skeleton,
               std::shared_ptr<const SourceFile> model_file, const CallerMemory& callers,
               FileAccess access);

  // A constant value with no name. Elements that need no decoding are not read. Those of
  // fewer than 8 bits are still packed, for packed_constants.hpp.
  Value Read(const FileTensor& tensor);

  const auto& external_files() const { return external_files_; }
  std::vector<std::string> UnusedSuppliedFiles() const;

 private:
  ConstantPtr ReadExternal(const onnx::Tensor& message, const gs_tensor& tensor);
  std::shared_ptr<const ByteSource> SourceAt(const std::string& location);
  std::shared_ptr<const SourceFile> OpenExternal(const std::string& location);
  std::shared_ptr<const SourceFile> OpenOnDisk(const std::string& location) const;

  const CallerMemory& callers_;
  const Skeleton* skeleton_;
  FileAccess access_;
  std::map<const Bytes*, std::filesystem::path> supplied_for_;
  std::filesystem::path model_path_;
  std::shared_ptr<const SourceFile> model_file_;
  std::map<std::string, std::shared_ptr<const SourceFile>> external_files_;
};

}  // namespace gs::lowering
