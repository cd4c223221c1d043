// Runtime kernels that put weights where the operators' kernels read them.
#pragma once

#include <memory>

#include "compile/compiled_node.hpp"
#include "runtime/feeds.hpp"

namespace gs::lowering {

// A constant that is read where it lies. A deferred one has no elements.
class HoldConstant {
 public:
  static constexpr const char* kName = "Const";
  HoldConstant(const Value& value, ConstantPtr elements)
      : elements_(std::move(elements)), tensor_(TensorFor(value, 0)) {
    if (elements_) tensor_.memory = {const_cast<std::byte*>(elements_->bytes().data()), 0};
  }
  Tensor& output(size_t) { return tensor_; }

 private:
  ConstantPtr elements_;
  Tensor tensor_;
};

class ObtainWeightRegion {
 public:
  static constexpr const char* kName = "ObtainWeightRegion";
  static constexpr const char* kReleaseName = "ReleaseWeightRegion";
  explicit ObtainWeightRegion(WeightRegion& region) : region_(region) {}
  void Run() { memory_ = region_.Obtain(); }
  void Release() { memory_.reset(); }
  WeightMemory& memory() const { return *memory_; }

 private:
  WeightRegion& region_;
  std::shared_ptr<WeightMemory> memory_;
};

// Packs or copies a node's constant input into its region, unless another executor has.
class LoadWeight {
 public:
  static constexpr const char* kName = "LoadWeight";
  LoadWeight(const ObtainWeightRegion& region, const CompiledNode& node, size_t input,
             const Devices& devices, const Stream& stream);
  void Run();
  Tensor& output(size_t) { return tensor_; }

 private:
  void Write(gs_memory target, Staging& staging) const;

  const ObtainWeightRegion& region_;
  const CompiledNode& node_;
  size_t input_;
  const Devices& devices_;
  const Stream& stream_;
  Tensor tensor_;
};

}  // namespace gs::lowering
