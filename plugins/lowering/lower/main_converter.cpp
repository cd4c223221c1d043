#include "lower/main_converter.hpp"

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
    Destinations destinations{.callers = outputs_, .is_main = true};
    for (size_t i = 0; i < graph_.outputs.size(); ++i) destinations.by_output.emplace(i, i);
    GraphConverter converter(compiled_, global_, inputs_, destinations);
    if (option.trust_shape_on_out_tensor) converter.TrustOutputShapes(outputs_);
    converter.ConvertNodes();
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

  const CompiledGraph& compiled_;
  const Graph& graph_;
  LoweringGlobalData& global_;
  Frames& frames_;
  std::vector<LoweredValue> inputs_;
  Holder<FeedOutputs> outputs_;
};

}  // namespace

void ConvertMain(const CompiledGraph& graph, LoweringGlobalData& global) {
  MainConverter(graph, global).Convert();
}

}  // namespace gs::lowering
