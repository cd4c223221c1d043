#include "runtime/staged_transfer.hpp"

#include <cstring>

namespace gs::lowering {

bool StagedTransfer::Suits(Transfer transfer, const Stream& stream) {
  return (transfer == Transfer::kUpload || transfer == Transfer::kDownload) &&
         stream.pinned() != nullptr;
}

StagedTransfer::StagedTransfer(Transfer transfer, const gs_node& node, const Stream& stream)
    : is_upload_(transfer == Transfer::kUpload),
      on_host_(is_upload_ ? *node.inputs[0] : *node.outputs[0]),
      on_device_(is_upload_ ? *node.outputs[0] : *node.inputs[0]),
      stream_(stream) {}

// An upload's source is complete by now, since only the dispatcher can wait for the CPU's streams.
void StagedTransfer::Begin() {
  bytes_ = ByteSize(on_host_);
  tensor_address_ = gs_memory_address(on_host_.memory);
  void* room = stream_.pinned()->Take(bytes_);
  host_side_ = {room != nullptr ? room : tensor_address_, 0};
  if (is_upload_ && room != nullptr) std::memcpy(room, tensor_address_, bytes_);
}

void StagedTransfer::Queue() const {
  if (is_upload_) {
    stream_.Upload(host_side_.handle, bytes_, on_device_.memory);
  } else {
    stream_.Download(on_device_.memory, bytes_, host_side_.handle);
  }
}

// In the stream's order, so that whoever waits for the download needs no second wait.
void StagedTransfer::End() {
  if (!is_upload_ && host_side_.handle != tensor_address_) stream_.Defer(Deliver, this);
}

gs_status* StagedTransfer::Deliver(void* transfer) {
  const auto& self = *static_cast<const StagedTransfer*>(transfer);
  std::memcpy(self.tensor_address_, self.host_side_.handle, self.bytes_);
  return nullptr;
}

}  // namespace gs::lowering
