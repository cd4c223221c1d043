#include "lower/lower_graph.hpp"

#include <set>

#include "lower/global_data.hpp"
#include "lower/lower_weight.hpp"
#include "lower/main_converter.hpp"

namespace gs::lowering {
namespace {

void RecordSizes(const CompiledGraph& graph, std::set<const Weight*>& counted,
                 LoweringGlobalData& global) {
  for (const Region& region : graph.regions()) {
    if (!region.model) continue;
    for (const auto& [placement, bytes] : region.model->workspace_bytes) {
      global.SetStaticModelWsSize(placement,
                                  std::max(global.GetStaticModelWsSize(placement), bytes));
    }
  }
  for (const CompiledNode& node : graph.nodes()) {
    for (const auto& weight : node.weights) {
      if (!weight || !counted.insert(weight.get()).second) continue;
      global.SetModelWeightSize(global.GetModelWeightSize() +
                                RoundUp(weight->bytes, GS_BLOCK_ALIGNMENT));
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

LoweredSizes Lower(std::span<const std::unique_ptr<CompiledGraph>> graphs, const Devices& devices,
                   size_t memory_limit_bytes, LoweredProgram& program) {
  LoweringGlobalData global(program, devices, memory_limit_bytes);
  Frames& frames = global.frames();
  std::set<const Weight*> counted;
  for (const auto& graph : graphs) {
    graph->ForEachGraph([&](const CompiledGraph& each) { RecordSizes(each, counted, global); });
  }
  global.LoweringAndSplitRtStreams(1);
  global.SetUniqueValueHolder(kGlobalDataModelStreamNum,
                              frames.Emit<Const<size_t>>(devices.stream_count()).Output());
  frames.OnLastStage([&] { frames.Emit<WaitForStream>(global.GetStream()); });

  for (const auto& graph : graphs) {
    global.BeginMain();
    global.LoweringAndSplitRtStreams(devices.stream_count());
    graph->ForEachGraph([&](const CompiledGraph& each) { RegisterResults(each, global); });
    ConvertMain(*graph, global);
    program.mains.back()->Schedule();
  }
  program.init.Schedule();
  return {global.GetModelWeightSize(),
          global.GetStaticModelWsSize(Placement::kDevice) +
              global.GetStaticModelWsSize(Placement::kAccelerator),
          global.GetValueHoldersSize(kLoadedWeights)};
}

}  // namespace gs::lowering
