#include "target/transfers.hpp"

namespace gs::lowering {
namespace {

gs_status* InferTransfer(const gs_node* node, const void* /*parameters*/) {
  node->outputs[0]->type = node->inputs[0]->type;
  node->outputs[0]->shape = node->inputs[0]->shape;
  return nullptr;
}

template <Transfer kTransfer>
gs_status* LaunchTransfer(const gs_launch* launch) {
  const auto& device = *static_cast<const Device*>(launch->context);
  const gs_memory source = launch->node->inputs[0]->memory;
  const gs_tensor& target = *launch->node->outputs[0];
  const size_t bytes = ElementCount(target.shape) * ElementBytes(target.type);
  if constexpr (kTransfer == Transfer::kUpload) {
    return device.backend().upload(launch->stream, gs_memory_address(source), bytes, target.memory);
  } else if constexpr (kTransfer == Transfer::kDownload) {
    return device.backend().download(launch->stream, source, bytes,
                                     gs_memory_address(target.memory));
  } else {
    return Guard([&] {
      device.RequireAbility(Ability::kCopy);  // The program may be from the cache.
      Check(device.abilities()->copy(launch->stream, source, bytes, target.memory));
    });
  }
}

}  // namespace

const gs_operator kTransferOperator = {.struct_size = sizeof(gs_operator), .infer = InferTransfer};

RegisteredKernel TransferKernel(Transfer transfer, const Device& accelerator) {
  gs_kernel kernel{.struct_size = sizeof(gs_kernel), .launch = LaunchTransfer<Transfer::kUpload>};
  if (transfer == Transfer::kDownload) kernel.launch = LaunchTransfer<Transfer::kDownload>;
  if (transfer == Transfer::kWithinDevice) {
    kernel.launch = LaunchTransfer<Transfer::kWithinDevice>;
    kernel.flags = GS_KERNEL_REPLAYABLE;
  }
  return {kernel, const_cast<Device*>(&accelerator)};
}

}  // namespace gs::lowering
