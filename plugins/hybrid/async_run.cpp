// Collects an asynchronous run's outputs, and calls back.
#include "async_run.hpp"

#include <new>
#include <utility>

#include "gearshift/cpp/tensor.hpp"

namespace gs::hybrid {

AsyncRun::AsyncRun(RoutedRun routed, const gs_async_run& request)
    : routed_(std::move(routed)),
      inputs_(request.inputs, request.inputs + request.input_count),
      request_(request),
      outputs_(routed_.graph->router().info().signature->output_count),
      own_memory_(outputs_.size()) {}

void AsyncRun::TakePlace() {
  if (RunOrder* order = routed_.graph->run_order())
    ticket_.emplace(*order, RunOrder::Caller::kWorker);
}

void AsyncRun::Complete() noexcept {
  const gs_output_allocator collector{
      this, [](void* self, size_t output, gs_type type, const gs_shape* shape, size_t bytes) {
        return static_cast<AsyncRun*>(self)->AllocateOutput(output, type, *shape, bytes);
      }};
  gs_status* status = Guard([&] {
    if (ticket_) ticket_->AwaitTurn(request_.memory);
    routed_.Run(inputs_, collector, request_.memory);
  });
  ticket_.reset();  // The next run does not wait for this one's callbacks.
  if (status == nullptr) {
    DescribeBuffers();
  } else {
    outputs_.clear();
  }
  if (request_.release_inputs != nullptr) request_.release_inputs(request_.context);
  request_.done(request_.context, status, routed_.route, outputs_.data(), outputs_.size());
}

// An output that nobody was asked to allocate lies in the caller's buffer.
void AsyncRun::DescribeBuffers() noexcept {
  if (request_.memory == nullptr) return;
  const gs_signature& signature = *routed_.graph->router().info().signature;
  for (size_t i = 0; i < request_.memory->output_count; ++i) {
    if (outputs_[i].type != 0) continue;
    const gs_output_buffer& buffer = request_.memory->outputs[i];
    outputs_[i] = MakeTensor(signature.outputs[i]->type, buffer.shape, buffer.data);
  }
}

void* AsyncRun::AllocateOutput(size_t output, gs_type type, const gs_shape& shape,
                               size_t bytes) noexcept {
  void* memory = nullptr;
  if (const gs_output_allocator& callers = request_.outputs; callers.allocate != nullptr) {
    memory = callers.allocate(callers.context, output, type, &shape, bytes);
  } else {
    own_memory_[output].reset(new (std::nothrow) std::byte[bytes]);
    memory = own_memory_[output].get();
  }
  outputs_[output] = MakeTensor(type, shape, memory);
  return memory;
}

}  // namespace gs::hybrid
