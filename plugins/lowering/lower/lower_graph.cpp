#include "lower/lower_graph.hpp"

#include <set>

#include "lower/global_data.hpp"
#include "lower/main_converter.hpp"

namespace gs::lowering {
namespace {

constexpr size_t kStreamCount = 1;

void RecordSizes(std::span<const std::unique_ptr<CompiledGraph>> graphs,
                 LoweringGlobalData& global) {
  std::set<const Weight*> counted;
  for (const auto& graph : graphs) {
    for (const Region& region : graph->regions()) {
      if (!region.model) continue;
      global.SetStaticModelWsSize(
          std::max(global.GetStaticModelWsSize(), region.model->workspace_bytes));
    }
    for (const CompiledNode& node : graph->nodes()) {
      for (const auto& weight : node.weights) {
        if (!weight || !counted.insert(weight.get()).second) continue;
        global.SetModelWeightSize(global.GetModelWeightSize() +
                                  RoundUp(weight->bytes, GS_BLOCK_ALIGNMENT));
      }
    }
  }
}

void RegisterResults(const CompiledGraph& graph, LoweringGlobalData& global) {
  for (const CompiledNode& node : graph.nodes()) {
    global.AddCompiledResult(node.node->name, &node.result);
  }
  for (const Region& region : graph.regions()) {
    if (region.model) global.AddStaticCompiledGraphModel(&*region.model);
  }
}

}  // namespace

LoweredSizes Lower(std::span<const std::unique_ptr<CompiledGraph>> graphs, const Device& device,
                   size_t memory_limit_bytes, LoweredProgram& program) {
  LoweringGlobalData global(program, device, memory_limit_bytes);
  Frames& frames = global.frames();
  RecordSizes(graphs, global);
  global.LoweringAndSplitRtStreams(1);
  global.SetUniqueValueHolder(kGlobalDataModelStreamNum,
                              frames.Emit<Const<size_t>>(kStreamCount).Output());
  frames.OnLastStage([&] { frames.Emit<WaitForStream>(global.GetStream()); });

  for (const auto& graph : graphs) {
    global.BeginMain();
    global.LoweringAndSplitRtStreams(kStreamCount);
    RegisterResults(*graph, global);
    ConvertMain(*graph, global);
    program.mains.back()->Schedule();
  }
  program.init.Schedule();
  return {global.GetModelWeightSize(), global.GetStaticModelWsSize()};
}

}  // namespace gs::lowering
