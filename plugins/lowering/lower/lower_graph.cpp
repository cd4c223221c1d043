#include "lower/lower_graph.hpp"

#include <map>
#include <set>

#include "lower/fixed_memory.hpp"
#include "lower/global_data.hpp"
#include "lower/lower_weight.hpp"
#include "lower/main_converter.hpp"

namespace gs::lowering {
namespace {

void RecordWorkspaces(const CompiledGraph& graph, LoweringGlobalData& global) {
  for (const Region& region : graph.regions()) {
    if (!region.model) continue;
    for (const auto& [placement, bytes] : region.model->workspace_bytes) {
      global.SetStaticModelWsSize(placement,
                                  std::max(global.GetStaticModelWsSize(placement), bytes));
    }
  }
}

// The weights that have a place in a region, each once.
size_t WeightBytes(std::span<const std::unique_ptr<CompiledGraph>> graphs) {
  std::set<const Weight*> counted;
  size_t bytes = 0;
  const auto add = [&](const CompiledGraph& graph) {
    for (const CompiledNode& node : graph.nodes()) {
      for (const auto& weight : node.weights) {
        if (weight && !weight->in_place && counted.insert(weight.get()).second) {
          bytes += weight->room();
        }
      }
    }
  };
  for (const auto& graph : graphs) graph->ForEachGraph(add);
  return bytes;
}

// A weight is in memory twice while it is packed. That adds nothing to a load's peak as long as the
// region has as much room still untouched, so the largest go first.
void LowerLargeWeights(std::span<const std::unique_ptr<CompiledGraph>> graphs,
                       LoweringGlobalData& global) {
  constexpr size_t kLargeBytes = size_t{8} << 20;
  std::multimap<size_t, std::pair<const CompiledNode*, size_t>, std::greater<>> uses;
  for (const auto& graph : graphs) {
    for (const CompiledNode& node : graph->nodes()) {
      for (size_t input = 0; input < node.weights.size(); ++input) {
        const Weight* weight = node.weights[input].get();
        if (weight == nullptr || weight->in_place || weight->bytes < kLargeBytes) continue;
        uses.insert({weight->bytes, {&node, input}});
      }
    }
  }
  for (const auto& [bytes, use] : uses) LowerWeight(global, *use.first, use.second);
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
  for (const auto& graph : graphs) {
    graph->ForEachGraph([&](const CompiledGraph& each) { RecordWorkspaces(each, global); });
  }
  EnterFixedMemoryNeeds(global);
  global.LoweringAndSplitRtStreams(1);
  global.SetExternalAllocator(frames.OnInit([&] {
    return frames.Emit<FeedAllocators>(Frames::feeds(), &Feeds::load_allocators).Output();
  }),
                              ExecuteGraphType::kInit);
  frames.OnLastStage([&] { frames.Emit<WaitForStream>(global.GetStream()); });
  LowerLargeWeights(graphs, global);

  for (const auto& graph : graphs) {
    global.BeginMain();
    global.LoweringAndSplitRtStreams(devices.stream_count());
    global.SetExternalAllocator(
        frames.Emit<FeedAllocators>(Frames::feeds(), &Feeds::run_allocators).Output());
    ConvertMain(*graph, global);
    program.mains.back()->Schedule();
  }
  program.init.Schedule();
  return {WeightBytes(graphs),
          global.GetStaticModelWsSize(Placement::kCpu) +
              global.GetStaticModelWsSize(Placement::kAccelerator),
          global.GetStaticModelWsSize(Placement::kAccelerator), global.loaded_weights()};
}

}  // namespace gs::lowering
