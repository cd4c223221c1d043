#include "runtime/tensor_kernels.hpp"

namespace gs::lowering {
namespace {

bool IsAlignedFor(const void* address, gs_type type) {
  return reinterpret_cast<uintptr_t>(address) % ElementBytes(type) == 0;
}

void* RequestOutput(const Feeds& feeds, size_t index, const Tensor& tensor, const gs_shape& shape) {
  void* address =
      feeds.outputs.allocate(feeds.outputs.context, index, tensor.type, &shape, tensor.bytes);
  if (tensor.bytes == 0) return address;
  if (address == nullptr) {
    Fail(GS_OUT_OF_MEMORY, "the caller gave no memory for output ", index, " (", tensor.bytes,
         " bytes)");
  }
  Require(IsAlignedFor(address, tensor.type), "the memory for output ", index,
          " is not aligned to its elements");
  return address;
}

}  // namespace

void FeedInput::Run() {
  WithContext([&] { Accept(feeds_.inputs[index_]); }, "input '", expected_.name, "'");
}

void FeedInput::Accept(const gs_tensor& given) {
  Require(given.shape.rank <= GS_MAX_RANK, "its rank is ", given.shape.rank);
  if (given.type != expected_.type || !Fits(given.shape, expected_.shape)) {
    Fail(GS_INVALID_ARGUMENT, "it is ", TypeName(given.type), given.shape, ", but must be ",
         TypeName(expected_.type), expected_.shape);
  }
  Require((given.flags & GS_TENSOR_ON_DEVICE) == 0, "it must be in host memory");
  tensor_.SetShape(given.shape);
  tensor_.memory = given.memory;
  if (tensor_.bytes == 0) return;
  Require(given.memory.handle != nullptr, "it has no data");
  Require(IsAlignedFor(gs_memory_address(given.memory), given.type),
          "its data is not aligned to its elements");
}

void AllocateOutput::Run() { tensor_.memory = {RequestOutput(feeds_, index_, tensor_, shape_), 0}; }

void CopyOutput::Run() {
  void* target = RequestOutput(feeds_, index_, tensor_, tensor_.shape);
  stream_.Download(tensor_.memory, tensor_.bytes, target);
}

}  // namespace gs::lowering
