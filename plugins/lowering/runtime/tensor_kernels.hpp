// Runtime kernels that give tensors their memory.
#pragma once

#include "runtime/feeds.hpp"

namespace gs::lowering {

// Checks one of the caller's inputs, and reads it where it lies.
class FeedInput {
 public:
  static constexpr const char* kName = "FeedInput";
  FeedInput(const Feeds& feeds, size_t index, const Value& expected)
      : feeds_(feeds),
        index_(index),
        expected_(expected),
        tensor_(TensorFor(expected, expected.on_accelerator ? GS_TENSOR_ON_DEVICE : 0)) {}
  void Run();
  Tensor& output(size_t) { return tensor_; }

 private:
  void Accept(const gs_tensor& given);

  const Feeds& feeds_;
  size_t index_;
  const Value& expected_;
  Tensor tensor_;
};

class AllocateTensor {
 public:
  static constexpr const char* kName = "AllocateTensor";
  static constexpr const char* kReleaseName = "FreeTensor";
  AllocateTensor(L2Allocator& pool, Tensor& tensor, Usage usage)
      : pool_(pool), tensor_(tensor), usage_(usage) {}
  void Run() {
    block_ = pool_.Allocate(tensor_.bytes, usage_);
    tensor_.memory = block_.memory;
  }
  void Release() { pool_.Free(block_); }

 private:
  L2Allocator& pool_;
  Tensor& tensor_;
  Usage usage_;
  L2Allocator::Block block_;
};

class AliasTensor {
 public:
  static constexpr const char* kName = "AliasTensor";
  AliasTensor(const Tensor& source, Tensor& view) : source_(source), view_(view) {}
  void Run() {
    view_.memory = source_.memory;
    view_.flags = source_.flags & GS_TENSOR_ON_DEVICE;
  }

 private:
  const Tensor& source_;
  Tensor& view_;
};

}  // namespace gs::lowering
