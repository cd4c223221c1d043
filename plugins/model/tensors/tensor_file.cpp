// Tensor files: NumPy's .npy and ONNX's .pb.
#include "tensors/tensor_file.hpp"

#include "gearshift/io/files.hpp"
#include "gearshift/io/npy.hpp"
#include "gearshift/onnx/tensor_message.hpp"

namespace gs::model {
namespace {

// Both formats take any non-zero byte as true; kernels do not.
HostTensor WithPlainBooleans(HostTensor tensor) {
  if (tensor.type != GS_BOOL) return tensor;
  for (std::byte& element : tensor.bytes) element = std::byte{element != std::byte{0}};
  return tensor;
}

HostTensor DecodeTensorMessage(const std::string& file) {
  onnx::Tensor message;
  Require(message.ParseFromString(file), "it is not an ONNX tensor, or it is cut short");
  return TensorOfMessage(message);
}

}  // namespace

HostTensor TensorOfMessage(const onnx::Tensor& message) {
  RequireSupport(message.data_location() == 0, "its elements are in another file");
  const gs_tensor tensor = onnx::DescribeTensor(message);
  std::vector<std::byte> stored = onnx::DecodeElements(message);
  if (!IsPackedInFiles(tensor.type))
    return WithPlainBooleans({tensor.type, tensor.shape, std::move(stored)});
  HostTensor unpacked{tensor.type, tensor.shape, std::vector<std::byte>(ByteSize(tensor))};
  UnpackElements(tensor.type, stored.data(), unpacked.bytes);
  return unpacked;
}

HostTensor ReadTensorFile(const std::string& path) {
  const std::string file = ReadFile(path, kMaxTensorFileBytes);
  const auto decode = [&] {
    return path.ends_with(".pb") ? DecodeTensorMessage(file) : WithPlainBooleans(DecodeNpy(file));
  };
  return WithContext(decode, path);
}

std::string NameInTensorFile(const std::string& path) {
  onnx::Tensor message;
  return message.ParseFromString(ReadFile(path, kMaxTensorFileBytes)) ? message.name() : "";
}

void WriteNpyFile(const std::string& path, const gs_tensor& tensor) {
  if (tensor.type == GS_BFLOAT16) {
    const auto halves = Elements<const uint16_t>(tensor);
    std::vector<uint32_t> floats(halves.begin(), halves.end());
    for (uint32_t& bits : floats) bits <<= 16;
    return WriteNpyFile(path, MakeTensor(GS_FLOAT32, tensor.shape, floats.data()));
  }
  if (IsSmallType(tensor.type)) {
    std::vector<float> floats;
    for (const uint8_t code : Elements<const uint8_t>(tensor))
      floats.push_back(FromSmallType(tensor.type, code));
    return WriteNpyFile(path, MakeTensor(GS_FLOAT32, tensor.shape, floats.data()));
  }
  ReplaceFile(path,
              {NpyHeader(tensor.type, tensor.shape), {Data<const char>(tensor), ByteSize(tensor)}});
}

}  // namespace gs::model
