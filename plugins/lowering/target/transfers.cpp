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
  const auto& backend = *static_cast<const gs_backend*>(launch->context);
  const gs_tensor& source = *launch->node->inputs[0];
  const gs_memory target = launch->node->outputs[0]->memory;
  const size_t bytes = ElementCount(source.shape) * ElementBytes(source.type);
  return kTransfer == Transfer::kUpload
             ? backend.upload(launch->stream, gs_memory_address(source.memory), bytes, target)
             : backend.download(launch->stream, source.memory, bytes, gs_memory_address(target));
}

}  // namespace

const gs_operator kTransferOperator = {.struct_size = sizeof(gs_operator), .infer = InferTransfer};

RegisteredKernel TransferKernel(Transfer transfer, const Device& accelerator) {
  const auto launch = transfer == Transfer::kUpload ? LaunchTransfer<Transfer::kUpload>
                                                    : LaunchTransfer<Transfer::kDownload>;
  return {{.struct_size = sizeof(gs_kernel), .launch = launch},
          const_cast<gs_backend*>(&accelerator.backend())};
}

}  // namespace gs::lowering
