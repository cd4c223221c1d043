#include "lower/main_converter.hpp"

#include <unordered_map>

#include "lower/fixed_memory.hpp"
#include "lower/graph_converter.hpp"
#include "runtime/tensor_kernels.hpp"

namespace gs::lowering {
namespace {

class MainConverter {
 public:
  MainConverter(const CompiledGraph& compiled, LoweringGlobalData& global)
      : compiled_(compiled), graph_(compiled.graph()), global_(global), frames_(global.frames()) {}

  void Convert() {
    CreateSignals();
    const std::vector<ValueHolder> workspaces = LowerWorkspaces(global_);
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const Value& input = graph_.values[graph_.inputs[i]];
      const auto tensor = frames_.Emit<FeedInput>(Frames::feeds(), i, std::cref(input)).Output();
      inputs_.push_back({.tensor = tensor, .written = tensor});
      for (const ValueHolder& workspace : workspaces) frames_.AddEdge(workspace, tensor);
    }
    const LoweringOption& option = global_.GetLoweringOption();
    outputs_ = frames_.Emit<FeedOutputs>(Frames::feeds(), std::cref(graph_), option);
    // The caller is not asked for memory on behalf of inputs that will be refused.
    for (const LoweredValue& input : inputs_) frames_.AddEdge(input.written, outputs_);
    ChooseOutputsInPlace();
    GraphConverter converter(compiled_, global_, inputs_, [&](ValueId id, const auto& tensor) {
      return PlaceInCallersMemory(id, tensor);
    });
    if (option.trust_shape_on_out_tensor) converter.TrustOutputShapes(outputs_);
    converter.ConvertNodes();
    for (const size_t index : copied_outputs_) {
      const LoweredValue source = converter.ValueOf(graph_.outputs[index]);
      converter.Read(source,
                     frames_.Emit<CopyOutput>(outputs_, index, source.tensor, global_.GetStream()));
    }
    frames_.OnLastStage([&] {
      const auto idle = frames_.Emit<WaitForStream>(global_.GetStream());
      for (const ValueHolder& workspace : workspaces) frames_.AddEdge(workspace, idle);
      const auto pools = global_.MainL2Allocators();
      if (!pools.empty()) frames_.AddEdge(idle, frames_.Emit<RecyclePools>(pools));
    });
  }

 private:
  void CreateSignals() {
    if (global_.IsSingleStreamScene()) return;
    const auto create = [&](const std::vector<size_t>& streams) {
      const auto table = frames_.OnInit([&] {
        return frames_.Emit<CreateEvents>(std::cref(global_.devices()), std::cref(streams));
      });
      std::vector<Holder<Event>> holders(streams.size());
      for (size_t id = 0; id < holders.size(); ++id) holders[id] = table.Output(id);
      return holders;
    };
    global_.SetRtEvents(create(compiled_.stream_plan().events));
    global_.SetRtNotifies(create(compiled_.stream_plan().notifies));
  }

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
      const bool launched = producer(id) && !producer(id)->result.GetTaskDefs().empty();
      if (!launched || !outputs_in_place_.emplace(id, index).second) {
        copied_outputs_.push_back(index);
      }
    }
  }

  ValueHolder PlaceInCallersMemory(ValueId id, const Holder<Tensor>& tensor) {
    const auto output = outputs_in_place_.find(id);
    if (output == outputs_in_place_.end()) return {};
    return frames_.Emit<AllocateOutput>(outputs_, output->second, tensor);
  }

  const CompiledGraph& compiled_;
  const Graph& graph_;
  LoweringGlobalData& global_;
  Frames& frames_;
  std::vector<LoweredValue> inputs_;
  Holder<FeedOutputs> outputs_;
  std::unordered_map<ValueId, size_t> outputs_in_place_;
  std::vector<size_t> copied_outputs_;
};

}  // namespace

void ConvertMain(const CompiledGraph& graph, LoweringGlobalData& global) {
  MainConverter(graph, global).Convert();
}

}  // namespace gs::lowering
