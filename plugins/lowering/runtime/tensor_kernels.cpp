#include "runtime/tensor_kernels.hpp"

namespace gs::lowering {

void FeedInput::Run() {
  WithContext([&] { Accept(feeds_.inputs[index_]); }, "input '", expected_.name, "'");
}

void FeedInput::Accept(const gs_tensor& given) {
  Require(given.shape.rank <= GS_MAX_RANK, "its rank is ", given.shape.rank);
  if (given.type != expected_.type || !Fits(given.shape, expected_)) {
    Fail(GS_INVALID_ARGUMENT, "it is ", TypeName(given.type), given.shape, ", but must be ",
         TypeName(expected_.type), expected_.shape);
  }
  if (((given.flags & GS_TENSOR_ON_DEVICE) != 0) != expected_.on_accelerator) {
    Fail(GS_INVALID_ARGUMENT, expected_.on_accelerator
                                  ? "it is in host memory, but the option device_inputs names it"
                                  : "it must be in host memory");
  }
  tensor_.SetShape(given.shape);
  tensor_.memory = given.memory;
  if (tensor_.bytes == 0) return;
  Require(given.memory.handle != nullptr, "it has no data");
  if (expected_.on_accelerator) feeds_.accelerator->CheckMemory(given.memory, tensor_.bytes);
  Require(expected_.on_accelerator ? given.memory.offset_bytes % ElementBytes(given.type) == 0
                                   : IsAlignedFor(gs_memory_address(given.memory), given.type),
          "its data is not aligned to its elements");
}

}  // namespace gs::lowering
