// An upload or a download that passes through its stream's pinned memory. The device then needs no
// help from the host, and sees the same address wherever the caller's buffer lies.
#pragma once

#include "graph/graph.hpp"
#include "target/device.hpp"

namespace gs::lowering {

// A launch is Begin, Queue and End. It must not move until the stream is idle.
class StagedTransfer {
 public:
  static bool Suits(Transfer transfer, const Stream& stream);

  StagedTransfer(Transfer transfer, const gs_node& node, const Stream& stream);

  void Begin();
  void Queue() const;  // All that the device does, and so all that a recording holds.
  void End();

  // Where Queue finds or leaves the bytes: the tensor itself, if Begin found no room.
  const gs_memory& host_side() const { return host_side_; }
  const gs_tensor& device_side() const { return on_device_; }

 private:
  static gs_status* Deliver(void* transfer);

  bool is_upload_;
  const gs_tensor& on_host_;
  const gs_tensor& on_device_;
  const Stream& stream_;
  gs_memory host_side_{};
  void* tensor_address_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace gs::lowering
