// Runtime kernels that put a run's outputs in the caller's memory.
#pragma once

#include <set>
#include <vector>

#include "runtime/feeds.hpp"
#include "runtime/node_kernels.hpp"
#include "support/options.hpp"

namespace gs::lowering {

// Before anything is launched, it checks the buffers whose outputs' shapes are known by then.
class FeedOutputs {
 public:
  static constexpr const char* kName = "FeedOutputs";
  FeedOutputs(const Feeds& feeds, const Graph& graph, LoweringOption option)
      : feeds_(feeds), graph_(graph), option_(option) {}
  void Run() const;

  // Where an output goes, now that its shape is certain.
  void* Place(size_t index, const gs_shape& shape, size_t bytes) const;

  const Value& declared(size_t index) const { return graph_.values[graph_.outputs[index]]; }
  const gs_shape& trusted_shape(size_t index) const { return feeds_.buffers[index].shape; }

 private:
  // False if the output allocator is to stand in for the buffer.
  bool AcceptBuffer(size_t index, const gs_shape& shape, size_t bytes) const;
  void CheckMemory(const char* kind, size_t index, void* data, size_t bytes) const;
  void CheckTrustedShape(size_t index, const gs_shape& known) const;

  const Feeds& feeds_;
  const Graph& graph_;
  LoweringOption option_;
};

// Puts a tensor in the caller's memory, so that its kernel writes the output in place. The output
// is the tensor itself, or a static view of it.
class AllocateOutput {
 public:
  static constexpr const char* kName = "AllocateOutput";
  AllocateOutput(const FeedOutputs& outputs, size_t index, Tensor& tensor);
  void Run() { tensor_.memory = {outputs_.Place(index_, shape_, tensor_.bytes), 0}; }

 private:
  const FeedOutputs& outputs_;
  size_t index_;
  const gs_shape& shape_;
  Tensor& tensor_;
};

// For an output that no kernel could write in place: an input, a constant or a repeat.
class CopyOutput {
 public:
  static constexpr const char* kName = "CopyOutput";
  CopyOutput(const FeedOutputs& outputs, size_t index, const Tensor& tensor, const Stream& stream)
      : outputs_(outputs), index_(index), tensor_(tensor), stream_(stream) {}
  void Run();

 private:
  const FeedOutputs& outputs_;
  size_t index_;
  const Tensor& tensor_;
  const Stream& stream_;
};

// Stands in for InferShape where a node's outputs are all the model's, and takes the caller's
// shapes. A kernel would follow a wrong one out of bounds, so each combination of input and output
// shapes is inferred the first time that it is seen.
class TrustShape : public InferShape {
 public:
  static constexpr const char* kName = "TrustShape";
  // indices has the model's number for each of the node's outputs.
  TrustShape(Feeds& feeds, const CompiledNode& node, std::vector<Tensor*> inputs,
             std::shared_ptr<const ShapeFunction> shape_function, const FeedOutputs& outputs,
             std::vector<size_t> indices);
  void Run();

 private:
  template <typename OutputShape>
  const std::vector<int64_t>& Combination(const OutputShape& output_shape);

  const FeedOutputs& callers_;
  std::vector<size_t> indices_;
  std::vector<int64_t> sizes_;
  std::set<std::vector<int64_t>> confirmed_;
};

}  // namespace gs::lowering
