// Tensor files: .npy and .pb. Each input is also read as a sequence, an optional and packed items.
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"
#include "gearshift/cpp/items.hpp"
#include "tensors/item_file.hpp"
#include "tensors/tensor_file.hpp"

namespace gs::fuzz {
namespace {

void ReadItems(std::string_view input, const std::string& path) {
  const gs_tensor packed = MakeTensor(GS_UINT8, MakeShape({std::ssize(input)}), input.data());
  Attempt([&] { PackItems(UnpackItems(packed, GS_FLOAT32)); });
  gs_port port{.struct_size = sizeof(gs_port), .name = "x", .item_type = GS_FLOAT32};
  for (const int flags :
       {+GS_PORT_SEQUENCE, +GS_PORT_OPTIONAL, GS_PORT_SEQUENCE | GS_PORT_OPTIONAL}) {
    port.flags = flags;
    Attempt([&] { model::ReadItemFile(path, port); });
  }
}

void ReadTensor(std::string_view input) {
  const std::string name = input.starts_with('\x93') ? "tensor.npy" : "tensor.pb";
  const std::string path = StrCat(WriteFiles({{name, input}}), '/', name);
  ReadItems(input, path);
  const HostTensor tensor = model::ReadTensorFile(path);
  if (tensor.bytes.size() != ByteSize(tensor.view())) Report("the elements do not fit the shape");
}

const Target kTensorTarget(ReadTensor);

}  // namespace
}  // namespace gs::fuzz
