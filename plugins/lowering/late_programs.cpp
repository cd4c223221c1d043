#include "late_programs.hpp"

#include "lower/lower_graph.hpp"
#include "passes/optimize.hpp"

namespace gs::lowering {

const LoweredProgram& LatePrograms::ForRanks(const Node& node, std::span<const gs_shape> shapes) {
  const std::pair key(&node, StrCat(GearSet{shapes, 1}));
  const std::lock_guard lock(mutex_);
  if (const auto found = by_ranks_.find(key); found != by_ranks_.end()) {
    return found->second->lowered;
  }
  Graph graph = node.bodies[0].graph;
  for (size_t i = 0; i < shapes.size(); ++i) graph.values[graph.inputs[i]].Narrow(shapes[i]);
  OptimizeBody(graph, model_.target());
  auto compiled = Compile(node.name, std::move(graph), CompiledGraph::Role::kBody);
  return by_ranks_.emplace(key, std::move(compiled)).first->second->lowered;
}

const LoweredProgram& LatePrograms::ForDefaults(const CompiledGraph& entry,
                                                const std::vector<size_t>& fed) {
  constexpr size_t kMaxSets = 64;
  const std::pair key(&entry, fed);
  const std::lock_guard lock(mutex_);
  if (const auto found = by_fed_.find(key); found != by_fed_.end()) return found->second->lowered;
  const auto is_its = [&](const auto& other) { return other.first.first == &entry; };
  RequireSupport(std::cmp_less(std::ranges::count_if(by_fed_, is_its), kMaxSets),
                 "runs may feed at most ", kMaxSets,
                 " different sets of the inputs that have defaults; feed the same ones each time");

  model_.RequireUnchangedFiles();
  Graph graph = model_.GraphFeeding(fed);
  for (size_t i = 0; i < entry.graph().inputs.size(); ++i) {
    const Value& input = entry.graph().values[entry.graph().inputs[i]];
    if (!input.any_rank) graph.values[graph.inputs[i]].Narrow(input.shape);
  }
  Optimize(graph, model_.target());
  auto compiled = Compile(entry.name(), std::move(graph), CompiledGraph::Role::kMain);
  return by_fed_.emplace(key, std::move(compiled)).first->second->lowered;
}

std::unique_ptr<LatePrograms::Compiled> LatePrograms::Compile(const std::string& name, Graph graph,
                                                              CompiledGraph::Role role) {
  const Target& target = model_.target();
  model_.resources().ShareConstants(graph);
  auto compiled = std::make_unique<Compiled>();
  CompiledGraph& entry = *compiled->entries.emplace_back(
      std::make_unique<CompiledGraph>(name, std::move(graph), target, role));
  model_.attachments().Extend(entry.graph(), target);
  {
    const std::lock_guard placing(model_.placing_mutex());
    std::vector<WeightRequest> requests;
    entry.RequestWeights(requests);
    model_.resources().PlaceWeights(requests, {});
  }
  entry.CompileRegions();

  CallerMemory callers = model_.caller_memory();
  callers.ForgetFixedMemory();
  if (role == CompiledGraph::Role::kBody) {  // Its outputs are not the caller's.
    callers.SetLoweringOption(
        {.always_external_allocator = callers.GetLoweringOption().always_external_allocator});
  }
  Lower(compiled->entries, target, callers, model_.resources(), compiled->lowered);
  return compiled;
}

}  // namespace gs::lowering
