#include "lower/graph_converter.hpp"

#include "lower/control_converter.hpp"
#include "lower/fixed_memory.hpp"
#include "lower/lower_weight.hpp"
#include "runtime/tensor_kernels.hpp"

namespace gs::lowering {
namespace {

// Only a node that is lowered by itself needs its shape function after the load.
std::shared_ptr<const ShapeFunction> ShapeFunctionOf(const LoweringGlobalData& global,
                                                     const CompiledNode& compiled) {
  const Node& node = *compiled.node;
  const VersionTag tag = global.GetSpaceRegistriesV2()->TagOf(node);
  return std::make_shared<ShapeFunction>(global.GetSpaceRegistryV2(tag)->OperatorFor(node),
                                         LoadTimeNode(*compiled.graph, node).get());
}

}  // namespace

GraphConverter::GraphConverter(const CompiledGraph& compiled, LoweringGlobalData& global,
                               const std::vector<LoweredValue>& inputs,
                               const Destinations& destinations)
    : compiled_(compiled),
      graph_(compiled.graph()),
      global_(global),
      frames_(global.frames()),
      outputs_(compiled, destinations),
      producers_(graph_.Producers()),
      lowered_(graph_.values.size()) {
  for (size_t i = 0; i < inputs.size(); ++i) lowered_[graph_.inputs[i]] = inputs[i];
  for (const CompiledNode& node : compiled.nodes()) {
    for (size_t i = 0; i < node.node->inputs.size(); ++i) {
      const ValueId id = node.node->inputs[i];
      if (id != kNoValue && node.input(i).is_state) lowered_[id] = {LowerState(global, node, i)};
    }
  }
}

void GraphConverter::ConvertNodes() {
  for (const Region& region : compiled_.regions()) {
    if (region.model) {
      ConvertStaticRegion(*region.model, region.nodes);
      continue;
    }
    for (const CompiledNode& node : region.nodes) {
      Send(node.before);
      frames_.ForNode(node.node, [&] { ConvertNode(node); });
      Send(node.after);
      KeepAlive(node.keeps_alive);
    }
  }
  for (const size_t stream : compiled_.stream_plan().side_streams) {
    Dispatch(frames_.Emit<WaitForStream>(global_.GetStreamById(stream)));
  }
  KeepAlive(compiled_.stream_plan().kept_to_end);
  for (const auto& [id, number] : outputs_.copied) {
    const LoweredValue source = ValueOf(id);
    Read(source,
         frames_.Emit<CopyOutput>(outputs_.callers, number, source.tensor, global_.GetStream()));
  }
}

LoweredValue GraphConverter::ValueOf(ValueId id) {
  if (id == kNoValue) return {};
  const Value& value = graph_.values[id];
  return value.constant ? LoweredValue{LowerConstant(global_, value)} : lowered_[id];
}

void GraphConverter::Read(const LoweredValue& value, const ValueHolder& reader) {
  Follow(value, reader);
  Dispatch(reader);
}

void GraphConverter::ConvertNode(const CompiledNode& node) {
  if (!node.node->bodies.empty()) {
    ConvertControlFlow(node);
    return;
  }
  if (node.Has(GS_OPERATOR_VIEW) && node.is_static) {
    ConvertView(node, StaticTensor(node.node->outputs[0]));
    return;
  }
  std::vector<LoweredValue> inputs(node.node->inputs.size());
  std::vector<Holder<Tensor>> tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = InputOf(node, i);
    tensors[i] = inputs[i].tensor;
  }
  if (const std::vector<size_t> indices = TrustedOutputsOf(node); !indices.empty()) {
    ConvertShaped(node, inputs,
                  frames_.Emit<TrustShape>(Frames::feeds(), std::cref(node), tensors,
                                           ShapeFunctionOf(global_, node), callers_, indices));
  } else {
    ConvertShaped(node, inputs,
                  frames_.Emit<InferShape>(Frames::feeds(), std::cref(node), tensors,
                                           ShapeFunctionOf(global_, node)));
  }
}

// Empty unless the caller can know the shapes of all of the node's outputs.
std::vector<size_t> GraphConverter::TrustedOutputsOf(const CompiledNode& node) const {
  if (!callers_) return {};
  for (size_t i = 0; i < node.node->inputs.size(); ++i) {
    if (node.NeedsRunTimeValue(i)) return {};
  }
  std::vector<size_t> indices;
  for (const ValueId id : node.node->outputs) {
    const auto output = std::ranges::find(graph_.outputs, id);
    if (output == graph_.outputs.end()) return {};
    indices.push_back(output - graph_.outputs.begin());
  }
  return indices;
}

template <typename Shapes>
void GraphConverter::ConvertShaped(const CompiledNode& node,
                                   const std::vector<LoweredValue>& inputs,
                                   const Holder<Shapes>& shapes) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    frames_.AddEdge(inputs[i].written, shapes);
    if (node.NeedsRunTimeValue(i)) Read(inputs[i], shapes);
  }
  if (node.Has(GS_OPERATOR_VIEW)) {
    ConvertView(node, shapes.Output(0));
  } else {
    ConvertLaunches(node, inputs, shapes);
  }
}

void GraphConverter::ConvertView(const CompiledNode& node, const Holder<Tensor>& view) {
  const LoweredValue source = InputOf(node, 0);
  const auto alias = frames_.Emit<AliasTensor>(source.tensor, view);
  Follow(source, alias);
  lowered_[node.node->outputs[0]] = {view, source.memory, alias};
}

template <typename Shapes>
void GraphConverter::ConvertLaunches(const CompiledNode& node,
                                     const std::vector<LoweredValue>& inputs,
                                     const Holder<Shapes>& shapes) {
  const std::vector<ValueId>& outputs = node.node->outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != kNoValue) Allocate(outputs[i], shapes.Output(i));
  }
  const bool on_host = node.node->on_host;
  const auto pool = global_.GetOrCreateAllocator(
      on_host ? Placement::kHost : global_.devices().PlacementOf(node.node->stream));
  for (const TaskDef& task : node.result.GetTaskDefs()) {
    const auto prepared = on_host ? frames_.Emit<PrepareLaunch>(shapes, std::cref(task))
                                  : frames_.Emit<PrepareLaunch>(shapes, std::cref(task),
                                                                global_.GetStreamById(task.stream));
    const auto launch = frames_.Emit<LaunchKernel>(prepared, pool);
    Dispatch(launch);
    if (!node.Has(GS_OPERATOR_SHAPE_ONLY)) {
      for (const LoweredValue& input : inputs) Follow(input, launch);
    }
    for (const ValueId id : Present(outputs)) Write(lowered_[id], launch);
  }
}

void GraphConverter::ConvertControlFlow(const CompiledNode& node) {
  std::vector<LoweredValue> inputs;
  inputs.reserve(node.node->inputs.size());
  for (const ValueId id : node.node->inputs) inputs.push_back(ValueOf(id));
  const LoweredControlFlow control =
      LowerControlFlow(global_, node, inputs, outputs_.PassedOnBy(*node.node));
  for (const LoweredValue& input : inputs) Read(input, control.run);
  for (size_t i = 0; i < control.results.size(); ++i) {
    if (node.node->outputs[i] != kNoValue) lowered_[node.node->outputs[i]] = control.results[i];
  }
}

void GraphConverter::ConvertStaticRegion(const StaticModel& model,
                                         std::span<const CompiledNode> nodes) {
  std::vector<Holder<Tensor>> externals;
  std::vector<ValueId> results;
  for (const ValueId id : model.externals) {
    if (!lowered_[id].tensor) {
      Allocate(id, StaticTensor(id));
      results.push_back(id);
    }
    externals.push_back(lowered_[id].tensor);
  }
  const auto run =
      frames_.Emit<RunStaticModel>(Instantiate(model), WorkspacesOfRun(global_), externals);
  Dispatch(run);
  for (const ValueId id : model.externals) Follow(lowered_[id], run);
  for (const ValueId id : results) Write(lowered_[id], run);

  for (const CompiledNode& node : nodes) {
    KeepAlive(node.keeps_alive);
    if (!node.Has(GS_OPERATOR_VIEW) || !compiled_.Escapes(node.node->outputs[0])) continue;
    frames_.ForNode(node.node, [&] { ConvertNode(node); });
  }
}

Holder<InstantiateStaticModel> GraphConverter::Instantiate(const StaticModel& model) {
  std::vector<Holder<Tensor>> weights;
  weights.reserve(model.weights.size());
  for (const auto& [node, input] : model.weights) {
    weights.push_back(LowerWeight(global_, *node, input));
  }
  std::vector<Holder<Event>> events;
  events.reserve(model.signals.size());
  for (const StaticModel::PlacedSignal& each : model.signals)
    events.push_back(EventOf(each.signal));
  return frames_.OnInit([&] {
    return frames_.Emit<InstantiateStaticModel>(Frames::feeds(), std::cref(model),
                                                WorkspacesAtLoad(global_), weights, events);
  });
}

Holder<Event> GraphConverter::EventOf(const Signal& signal) const {
  return signal.kind == Signal::Kind::kEvent ? global_.GetEventById(signal.id)
                                             : global_.GetNotifyById(signal.id);
}

// They belong to no node: a wait passes on the failure of another.
void GraphConverter::Send(std::span<const Signal> signals) {
  for (const Signal& signal : signals) {
    Dispatch(
        frames_.Emit<SendSignal>(signal, global_.GetStreamById(signal.stream), EventOf(signal)));
  }
}

void GraphConverter::KeepAlive(std::span<const ValueId> ids) {
  if (!last_dispatched_) return;
  for (const ValueId id : ids) frames_.AddEdge(lowered_[id].memory, last_dispatched_);
}

// The stream plan holds for one order of dispatch. With one stream, the data's edges are enough.
void GraphConverter::Dispatch(const ValueHolder& kernel) {
  if (global_.IsSingleStreamScene()) return;
  frames_.AddEdge(last_dispatched_, kernel);
  last_dispatched_ = kernel;
}

void GraphConverter::Allocate(ValueId id, const Holder<Tensor>& tensor) {
  LoweredValue& value = lowered_[id] = {.tensor = tensor};
  if (const auto output = outputs_.in_place.find(id); output != outputs_.in_place.end()) {
    value.memory = frames_.Emit<AllocateOutput>(outputs_.callers, output->second, tensor);
    return;
  }
  const Node& producer = graph_.nodes[producers_[id]];
  const auto pool = global_.GetOrCreateL2Allocator(
      producer.stream, producer.on_host ? Placement::kHost : PlacementOf(graph_.values[id]));
  value.memory = frames_.Emit<AllocateTensor>(
      pool, tensor, producer.on_host ? Usage::kShapeBuffer : Usage::kNodeOutput);
}

LoweredValue GraphConverter::InputOf(const CompiledNode& node, size_t i) {
  if (node.weights[i]) return {LowerWeight(global_, node, i)};
  return ValueOf(node.node->inputs[i]);
}

Holder<Tensor> GraphConverter::StaticTensor(ValueId id) {
  return frames_.Emit<Const<Tensor>>(TensorFor(graph_.values[id], GS_TENSOR_ON_DEVICE)).Output();
}

void GraphConverter::Follow(const LoweredValue& value, const ValueHolder& reader) {
  frames_.AddEdge(value.memory, reader);
  frames_.AddEdge(value.written, reader);
}

void GraphConverter::Write(LoweredValue& value, const ValueHolder& writer) {
  Follow(value, writer);
  value.written = writer;
}

}  // namespace gs::lowering
