// Tensor files: NumPy's .npy and ONNX's .pb.
#pragma once

#include <limits>
#include <string>

#include "gearshift/io/host_tensor.hpp"

namespace gs::onnx {
class Tensor;
}

namespace gs::model {

// Protobuf's limit, which serves for both formats.
inline constexpr size_t kMaxTensorFileBytes = std::numeric_limits<int32_t>::max();

// The extension chooses the format. An error names the file.
HostTensor ReadTensorFile(const std::string& path);

HostTensor TensorOfMessage(const onnx::Tensor& message);

// Of a .pb file. Empty if it has none, or is no tensor.
std::string NameInTensorFile(const std::string& path);

// NumPy has no bfloat16, so those elements are written as float32, which holds them exactly.
void WriteNpyFile(const std::string& path, const gs_tensor& tensor);

inline bool IsTensorFileName(const std::string& name) {
  return name.ends_with(".npy") || name.ends_with(".pb");
}

}  // namespace gs::model
