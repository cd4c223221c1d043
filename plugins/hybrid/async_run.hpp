// An asynchronous run, from its acceptance to its callback.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "managed_graph.hpp"

namespace gs::hybrid {

class AsyncRun {
 public:
  AsyncRun(RoutedRun routed, const gs_async_run& request);

  // Call it as the run enters the workers' queue. Were the two orders to differ, all workers could
  // wait for a run that has none.
  void TakePlace();

  // Runs, gives the inputs back and reports.
  void Complete() noexcept;

 private:
  void DescribeBuffers() noexcept;
  void* AllocateOutput(size_t output, gs_type type, const gs_shape& shape, size_t bytes) noexcept;

  RoutedRun routed_;
  std::optional<RunOrder::Ticket> ticket_;
  std::vector<gs_tensor> inputs_;
  gs_async_run request_;  // Its array of inputs is no longer valid.
  std::vector<gs_tensor> outputs_;
  std::vector<std::unique_ptr<std::byte[]>> own_memory_;
};

}  // namespace gs::hybrid
