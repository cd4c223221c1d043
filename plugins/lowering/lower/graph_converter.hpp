// Converts the nodes of one compiled graph, a Main or a body, into kernels of the current frame.
#pragma once

#include <vector>

#include "compile/compiled_graph.hpp"
#include "lower/global_data.hpp"
#include "lower/output_plan.hpp"
#include "runtime/output_kernels.hpp"
#include "runtime/static_kernels.hpp"

namespace gs::lowering {

struct LoweredValue {
  Holder<Tensor> tensor;
  ValueHolder memory;   // Whoever follows this keeps the memory from being freed.
  ValueHolder written;  // Whoever follows this is dispatched after the tensor's writer.
};

class GraphConverter {
 public:
  // inputs has one for each of the graph's.
  GraphConverter(const CompiledGraph& compiled, LoweringGlobalData& global,
                 const std::vector<LoweredValue>& inputs, const Destinations& destinations);

  // For a Main, before its nodes are converted.
  void TrustOutputShapes(const Holder<FeedOutputs>& callers) { callers_ = callers; }

  // Afterwards the side streams are idle, and each output that has a destination is there.
  void ConvertNodes();

  // Of a constant too.
  LoweredValue ValueOf(ValueId id);

  // Orders a reader after the value's writer and all that has been dispatched.
  void Read(const LoweredValue& value, const ValueHolder& reader);

 private:
  void ConvertNode(const CompiledNode& node);
  void ConvertView(const CompiledNode& node, const Holder<Tensor>& view);
  std::vector<size_t> TrustedOutputsOf(const CompiledNode& node) const;
  // Shapes is InferShape, or a kernel that stands in for it.
  template <typename Shapes>
  void ConvertShaped(const CompiledNode& node, const std::vector<LoweredValue>& inputs,
                     const Holder<Shapes>& shapes);
  template <typename Shapes>
  void ConvertLaunches(const CompiledNode& node, const std::vector<LoweredValue>& inputs,
                       const Holder<Shapes>& shapes);
  void ConvertControlFlow(const CompiledNode& node);
  void ConvertStaticRegion(const StaticModel& model, std::span<const CompiledNode> nodes);
  Holder<InstantiateStaticModel> Instantiate(const StaticModel& model);

  Holder<Event> EventOf(const Signal& signal) const;
  void Send(std::span<const Signal> signals);
  void KeepAlive(std::span<const ValueId> ids);
  void Dispatch(const ValueHolder& kernel);

  void Allocate(ValueId id, const Holder<Tensor>& tensor);
  LoweredValue InputOf(const CompiledNode& node, size_t i);
  Holder<Tensor> StaticTensor(ValueId id);
  void Follow(const LoweredValue& value, const ValueHolder& reader);
  void Write(LoweredValue& value, const ValueHolder& writer);

  const CompiledGraph& compiled_;
  const Graph& graph_;
  LoweringGlobalData& global_;
  Frames& frames_;
  OutputPlan outputs_;
  Holder<FeedOutputs> callers_;  // Set if their shapes are trusted.
  std::vector<size_t> producers_;
  std::vector<LoweredValue> lowered_;  // By value.
  ValueHolder last_dispatched_;
};

}  // namespace gs::lowering
