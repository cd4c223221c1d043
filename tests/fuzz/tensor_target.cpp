// Tensor files: .npy and .pb.
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"
#include "tensors/tensor_file.hpp"

namespace gs::fuzz {
namespace {

void ReadTensor(std::string_view input) {
  const std::string name = input.starts_with('\x93') ? "tensor.npy" : "tensor.pb";
  const HostTensor tensor = model::ReadTensorFile(StrCat(WriteFiles({{name, input}}), '/', name));
  if (tensor.bytes.size() != ByteSize(tensor.view())) Report("the elements do not fit the shape");
}

const Target kTensorTarget(ReadTensor);

}  // namespace
}  // namespace gs::fuzz
