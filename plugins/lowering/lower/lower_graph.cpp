#include "lower/lower_graph.hpp"

#include <set>

#include "lower/fixed_memory.hpp"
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
      if (!weight || weight->in_place || !counted.insert(weight.get()).second) continue;
      global.SetModelWeightSize(global.GetModelWeightSize() + weight->room());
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

LoweredSizes Lower(std::span<const std::unique_ptr<CompiledGraph>> graphs, const Target& target,
                   const CallerMemory& callers, HostResourceCenter& resources,
                   LoweredProgram& program) {
  const Devices& devices = target.devices();
  LoweringGlobalData global(program, devices, callers);
  global.SetSpaceRegistriesV2(&target.registry());
  global.SetHostResourceCenter(&resources);
  Frames& frames = global.frames();
  std::set<const Weight*> counted;
  for (const auto& graph : graphs) {
    graph->ForEachGraph([&](const CompiledGraph& each) { RecordSizes(each, counted, global); });
  }
  EnterFixedMemoryNeeds(global);
  global.LoweringAndSplitRtStreams(1);
  global.SetExternalAllocator(frames.OnInit([&] {
    return frames.Emit<FeedAllocators>(Frames::feeds(), &Feeds::load_allocators).Output();
  }),
                              ExecuteGraphType::kInit);
  global.SetUniqueValueHolder(kGlobalDataModelStreamNum,
                              frames.Emit<Const<size_t>>(devices.stream_count()).Output());
  frames.OnLastStage([&] { frames.Emit<WaitForStream>(global.GetStream()); });

  for (const auto& graph : graphs) {
    global.BeginMain();
    global.LoweringAndSplitRtStreams(devices.stream_count());
    global.SetExternalAllocator(
        frames.Emit<FeedAllocators>(Frames::feeds(), &Feeds::run_allocators).Output());
    graph->ForEachGraph([&](const CompiledGraph& each) { RegisterResults(each, global); });
    ConvertMain(*graph, global);
    program.mains.back()->Schedule();
  }
  program.init.Schedule();
  return {global.GetModelWeightSize(),
          global.GetStaticModelWsSize(Placement::kDevice) +
              global.GetStaticModelWsSize(Placement::kAccelerator),
          global.GetStaticModelWsSize(Placement::kAccelerator),
          global.GetValueHoldersSize(kLoadedWeights)};
}

}  // namespace gs::lowering
