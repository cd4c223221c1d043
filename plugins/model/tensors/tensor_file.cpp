// Tensor files: NumPy's .npy and ONNX's .pb.
#include "tensors/tensor_file.hpp"

#include "gearshift/io/files.hpp"
#include "gearshift/io/npy.hpp"
#include "gearshift/onnx/tensor_message.hpp"

namespace gs::model {
namespace {

HostTensor DecodeTensorMessage(const std::string& file) {
  onnx::Tensor message;
  Require(message.ParseFromString(file), "it is not an ONNX tensor, or it is cut short");
  RequireSupport(message.data_location() == 0, "its elements are in another file");
  const gs_tensor tensor = onnx::DescribeTensor(message);
  return {tensor.type, tensor.shape, onnx::DecodeElements(message)};
}

}  // namespace

HostTensor ReadTensorFile(const std::string& path) {
  const std::string file = ReadFile(path, kMaxTensorFileBytes);
  HostTensor tensor = WithContext(
      [&] { return path.ends_with(".pb") ? DecodeTensorMessage(file) : DecodeNpy(file); }, path);
  if (tensor.type == GS_BOOL) {  // Both formats take any non-zero byte as true; kernels do not.
    for (std::byte& element : tensor.bytes) element = std::byte{element != std::byte{0}};
  }
  return tensor;
}

void WriteNpyFile(const std::string& path, const gs_tensor& tensor) {
  if (tensor.type == GS_BFLOAT16) {
    const auto halves = Elements<const uint16_t>(tensor);
    std::vector<uint32_t> floats(halves.begin(), halves.end());
    for (uint32_t& bits : floats) bits <<= 16;
    return WriteNpyFile(path, MakeTensor(GS_FLOAT32, tensor.shape, floats.data()));
  }
  ReplaceFile(path,
              {NpyHeader(tensor.type, tensor.shape), {Data<const char>(tensor), ByteSize(tensor)}});
}

}  // namespace gs::model
