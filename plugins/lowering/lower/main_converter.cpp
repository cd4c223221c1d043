#include "lower/main_converter.hpp"

#include <unordered_map>

#include "lower/lower_weight.hpp"
#include "runtime/node_kernels.hpp"
#include "runtime/static_kernels.hpp"
#include "runtime/tensor_kernels.hpp"

namespace gs::lowering {
namespace {

struct LoweredValue {
  Holder<Tensor> tensor;
  ValueHolder memory;   // Whoever follows this keeps the memory from being freed.
  ValueHolder written;  // Whoever follows this sees the elements, on the stream.
  bool queued = false;  // The host must wait for the stream before it reads them.
};

class MainConverter {
 public:
  MainConverter(const CompiledGraph& compiled, LoweringGlobalData& global)
      : compiled_(compiled),
        graph_(compiled.graph()),
        global_(global),
        frames_(global.frames()),
        lowered_(graph_.values.size()) {}

  void Convert() {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const ValueId id = graph_.inputs[i];
      lowered_[id].tensor =
          frames_.Emit<FeedInput>(Frames::feeds(), i, std::cref(graph_.values[id])).Output();
      lowered_[id].written = lowered_[id].tensor;
      fed_.push_back(lowered_[id].tensor);
    }
    ChooseOutputsInPlace();
    for (const Region& region : compiled_.regions()) {
      if (region.model) {
        ConvertStaticRegion(region.model->name, region.nodes);
        continue;
      }
      for (const CompiledNode& node : region.nodes) {
        frames_.ForNode(node.node, [&] { ConvertNode(node); });
      }
    }
    CopyOtherOutputs();
    frames_.OnLastStage([&] {
      const auto idle = frames_.Emit<WaitForStream>(global_.GetStream());
      const auto pools = global_.MainL2Allocators();
      if (!pools.empty()) frames_.AddEdge(idle, frames_.Emit<RecyclePools>(pools));
    });
  }

 private:
  // A kernel can write straight into the caller's memory if the output's shape is known by then.
  void ChooseOutputsInPlace() {
    const std::vector<size_t> producers = graph_.Producers();
    const auto producer = [&](ValueId id) {
      return producers[id] == kNoNode ? nullptr : &compiled_.nodes()[producers[id]];
    };
    for (size_t index = 0; index < graph_.outputs.size(); ++index) {
      ValueId id = graph_.outputs[index];
      while (producer(id) && producer(id)->Has(GS_OPERATOR_VIEW) && producer(id)->is_static) {
        id = producer(id)->node->inputs[0];
      }
      const bool launched = producer(id) && !producer(id)->Has(GS_OPERATOR_VIEW);
      if (!launched || !outputs_in_place_.emplace(id, index).second)
        copied_outputs_.push_back(index);
    }
  }

  void CopyOtherOutputs() {
    for (const size_t index : copied_outputs_) {
      const Value& value = graph_.values[graph_.outputs[index]];
      const LoweredValue source = value.constant
                                      ? LoweredValue{LowerInPlace(global_, value, *value.constant)}
                                      : lowered_[graph_.outputs[index]];
      Follow(source,
             frames_.Emit<CopyOutput>(Frames::feeds(), index, source.tensor, global_.GetStream()));
    }
  }

  void ConvertNode(const CompiledNode& node) {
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
    const auto shapes = frames_.Emit<InferShape>(Frames::feeds(), std::cref(node), tensors);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.NeedsRunTimeValue(i)) ReadOnHost(inputs[i], shapes);
    }
    if (node.Has(GS_OPERATOR_VIEW)) {
      ConvertView(node, shapes.Output(0));
    } else {
      ConvertLaunches(node, inputs, shapes);
    }
  }

  void ConvertView(const CompiledNode& node, const Holder<Tensor>& view) {
    const LoweredValue source = InputOf(node, 0);
    const auto alias = frames_.Emit<AliasTensor>(source.tensor, view);
    Follow(source, alias);
    lowered_[node.node->outputs[0]] = {view, source.memory, alias, source.queued};
  }

  void ConvertLaunches(const CompiledNode& node, const std::vector<LoweredValue>& inputs,
                       const Holder<InferShape>& shapes) {
    const NodeCompileResult* result = global_.FindCompiledResult(node.node->name);
    if (result == nullptr) Fail(GS_INTERNAL, *node.node, " has no compile result");
    const std::vector<ValueId>& outputs = node.node->outputs;
    const Placement placement = node.on_host ? Placement::kHost : Placement::kDevice;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != kNoValue) Allocate(outputs[i], shapes.Output(i), placement);
    }
    for (const TaskDef& task : result->GetTaskDefs()) {
      const auto prepared =
          frames_.Emit<PrepareLaunch>(shapes, std::cref(task), std::cref(global_.device()));
      const auto pool = global_.GetOrCreateAllocator(placement);
      const auto launch = node.on_host
                              ? frames_.Emit<LaunchKernel>(prepared, pool)
                              : frames_.Emit<LaunchKernel>(prepared, pool, global_.GetStream());
      if (!node.Has(GS_OPERATOR_SHAPE_ONLY)) {
        for (const LoweredValue& input : inputs) Follow(input, launch);
      }
      for (const ValueId id : Present(outputs)) Write(lowered_[id], launch);
    }
  }

  void ConvertStaticRegion(const std::string& name, std::span<const CompiledNode> nodes) {
    const StaticModel& model = *global_.GetGraphStaticCompiledModel(name);
    std::vector<Holder<Tensor>> externals;
    std::vector<ValueId> results;
    for (const ValueId id : model.externals) {
      if (!lowered_[id].tensor) {
        Allocate(id, StaticTensor(id), Placement::kDevice);
        results.push_back(id);
      }
      externals.push_back(lowered_[id].tensor);
    }
    const auto run =
        frames_.Emit<RunStaticModel>(Instantiate(model), externals, global_.GetStream());
    for (const ValueId id : model.externals) Follow(lowered_[id], run);
    for (const ValueId id : results) Write(lowered_[id], run);

    for (const CompiledNode& node : nodes) {
      if (!node.Has(GS_OPERATOR_VIEW) || !compiled_.Escapes(node.node->outputs[0])) continue;
      frames_.ForNode(node.node, [&] { ConvertNode(node); });
    }
  }

  Holder<InstantiateStaticModel> Instantiate(const StaticModel& model) {
    const auto workspace = global_.GetOrCreateUniqueValueHolder("static workspace", [&] {
      return frames_.OnInit([&] {
        const auto pool = global_.GetOrCreateAllocator(Placement::kDevice);
        return frames_.Emit<AllocateWorkspace>(pool, global_.GetStaticModelWsSize()).Output();
      });
    });
    std::vector<Holder<Tensor>> weights;
    weights.reserve(model.weights.size());
    for (const auto& [node, input] : model.weights) {
      weights.push_back(LowerWeight(global_, *node, input));
    }
    return frames_.OnInit([&] {
      return frames_.Emit<InstantiateStaticModel>(std::cref(model), std::cref(global_.device()),
                                                  workspace, weights);
    });
  }

  void Allocate(ValueId id, const Holder<Tensor>& tensor, Placement placement) {
    const bool on_host = placement == Placement::kHost;
    LoweredValue& value = lowered_[id] = {.tensor = tensor, .queued = !on_host};
    const auto output = outputs_in_place_.find(id);
    if (output == outputs_in_place_.end()) {
      value.memory =
          frames_.Emit<AllocateTensor>(global_.GetOrCreateAllocator(placement), tensor,
                                       on_host ? Usage::kShapeBuffer : Usage::kNodeOutput);
      return;
    }
    const Value& declared = graph_.values[graph_.outputs[output->second]];
    value.memory =
        frames_.Emit<AllocateOutput>(Frames::feeds(), output->second, std::cref(declared), tensor);
    // The caller is not asked for memory on behalf of inputs that will be refused.
    for (const ValueHolder& input : fed_) frames_.AddEdge(input, value.memory);
  }

  LoweredValue InputOf(const CompiledNode& node, size_t i) {
    if (node.weights[i]) return {LowerWeight(global_, node, i)};
    return node.node->inputs[i] == kNoValue ? LoweredValue{} : lowered_[node.node->inputs[i]];
  }

  Holder<Tensor> StaticTensor(ValueId id) {
    return frames_.Emit<Const<Tensor>>(TensorFor(graph_.values[id], GS_TENSOR_ON_DEVICE)).Output();
  }

  void Follow(const LoweredValue& value, const ValueHolder& reader) {
    frames_.AddEdge(value.memory, reader);
    frames_.AddEdge(value.written, reader);
  }

  void Write(LoweredValue& value, const ValueHolder& writer) {
    Follow(value, writer);
    value.written = writer;
  }

  void ReadOnHost(const LoweredValue& value, const ValueHolder& reader) {
    Follow(value, reader);
    if (!value.queued) return;
    const auto wait = frames_.Emit<WaitForStream>(global_.GetStream());
    frames_.AddEdge(value.written, wait);
    frames_.AddEdge(wait, reader);
  }

  const CompiledGraph& compiled_;
  const Graph& graph_;
  LoweringGlobalData& global_;
  Frames& frames_;
  std::vector<LoweredValue> lowered_;  // By value.
  std::vector<ValueHolder> fed_;
  std::unordered_map<ValueId, size_t> outputs_in_place_;
  std::vector<size_t> copied_outputs_;
};

}  // namespace

void ConvertMain(const CompiledGraph& graph, LoweringGlobalData& global) {
  MainConverter(graph, global).Convert();
}

}  // namespace gs::lowering
