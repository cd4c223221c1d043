// hybrid.manager's C table.
#include "gearshift/cpp/plugin.hpp"

#include "gearshift/cpp/fork_safety.hpp"
#include "gearshift/hybrid.h"
#include "manager.hpp"

struct gs_manager : gs::hybrid::Manager {
  using Manager::Manager;
};

namespace gs::hybrid {
namespace {

std::span<const gs_tensor> Checked(const gs_tensor* tensors, size_t count) {
  Require(tensors != nullptr || count == 0, "the array of ", count, " inputs is null");
  return {tensors, count};
}

template <typename Body>
gs_status* GuardFromForks(const Body& body) {
  const DelayForks delay;
  return Guard(body);
}

gs_status* Create(void* self, gs_options options, gs_manager** out) {
  return GuardFromForks([&] { *out = new gs_manager(Host::FromSelf(self), options); });
}

gs_status* Finalize(gs_manager* manager) {
  return Guard([&] { manager->Finalize(); });
}

void Destroy(gs_manager* manager) {
  if (manager == nullptr) return;
  // A callback that calls this is still running on the manager, which therefore has to stay.
  const OwnedStatus refusal(Finalize(manager));
  if (refusal == nullptr) delete manager;
}

gs_status* AddGraph(gs_manager* manager, gs_graph_id id, const gs_model_source* source,
                    gs_options options) {
  return GuardFromForks([&] { manager->Add(id, TakeSource(source), options); });
}

gs_status* ReplaceModel(gs_manager* manager, gs_graph_id id, const gs_model_source* source) {
  return GuardFromForks([&] { manager->ReplaceModel(id, TakeSource(source)); });
}

gs_status* BuildGraph(gs_manager* manager, gs_graph_id id, const gs_tensor* samples,
                      size_t sample_count) {
  return GuardFromForks([&] {
    const std::shared_ptr<ManagedGraph> graph = manager->FindForWork(id);
    const Router& router = graph->router();
    if (sample_count > 0)
      router.CheckInputs(router.WithoutDefaults(Checked(samples, sample_count)));
    const std::shared_ptr<Build> build = graph->BuildIfNeeded();
    if (build && build->shifter() != nullptr && build->shifter()->Begin()) {
      ShiftInBackground(graph, build);
    }
  });
}

gs_status* AddGear(gs_manager* manager, gs_graph_id id, const gs_tensor* inputs,
                   size_t input_count) {
  return GuardFromForks([&] { manager->FindForWork(id)->AddGear(Checked(inputs, input_count)); });
}

gs_status* RunGraphIn(gs_manager* manager, gs_graph_id id, const gs_tensor* inputs,
                      size_t input_count, gs_output_allocator outputs, const gs_run_memory* memory,
                      gs_route* out_route) {
  return Guard([&] {
    Require(outputs.allocate != nullptr || memory != nullptr,
            "a synchronous run needs an output allocator");
    manager->Run(id, Checked(inputs, input_count), outputs, memory, out_route);
  });
}

gs_status* RunGraph(gs_manager* manager, gs_graph_id id, const gs_tensor* inputs,
                    size_t input_count, gs_output_allocator outputs, gs_route* out_route) {
  return RunGraphIn(manager, id, inputs, input_count, outputs, nullptr, out_route);
}

gs_status* RunGraphAsync(gs_manager* manager, gs_graph_id id, const gs_async_run* run) {
  return Guard([&] {
    const gs_async_run known = ReadStruct(run);
    Checked(known.inputs, known.input_count);
    manager->RunAsync(id, known);
  });
}

int32_t NeedsRebuild(gs_manager* manager, gs_graph_id id) {
  const std::shared_ptr<ManagedGraph> graph = manager->TryFind(id);
  return graph == nullptr || !graph->compiled();
}

gs_status* GetCompiledFlag(gs_manager* manager, gs_graph_id id, int32_t* out) {
  return Guard([&] { *out = manager->Find(id)->compiled(); });
}

gs_status* SetCompiledFlag(gs_manager* manager, gs_graph_id id, int32_t flag) {
  return Guard([&] { manager->Find(id)->set_compiled(flag != 0); });
}

gs_status* RemoveGraph(gs_manager* manager, gs_graph_id id) {
  return Guard([&] { manager->Remove(id); });
}

gs_status* GraphInfo(gs_manager* manager, gs_graph_id id, const gs_graph_info** out) {
  return Guard([&] { *out = &manager->Find(id)->router().info(); });
}

gs_status* Statistics(gs_manager* manager, gs_graph_id id,
                      void (*receive)(void* context, const gs_graph_statistics* statistics),
                      void* context) {
  return Guard([&] {
    const GraphStatistics copy = manager->Find(id)->Statistics();
    std::vector<gs_miss> misses;
    misses.reserve(copy.misses.size());
    for (const auto& [shapes, count] : copy.misses) {
      misses.push_back({shapes.data(), shapes.size(), count});
    }
    std::vector<gs_added_gear> added;
    added.reserve(copy.added_gears.size());
    for (const auto& [shapes, hits, bytes, number] : copy.added_gears) {
      added.push_back({shapes.data(), shapes.size(), hits, bytes, number});
    }
    const gs_graph_statistics statistics{.struct_size = sizeof(statistics),
                                         .gear_hits = copy.gear_hits.data(),
                                         .gear_count = copy.gear_hits.size(),
                                         .dynamic_runs = copy.dynamic_runs,
                                         .misses = misses.data(),
                                         .miss_count = misses.size(),
                                         .unlisted_misses = copy.unlisted_misses,
                                         .gear_totals = &copy.gear_totals,
                                         .dynamic_totals = &copy.dynamic_totals,
                                         .gear_executors = copy.gear_executors,
                                         .dynamic_executors = copy.dynamic_executors,
                                         .added_gears = added.data(),
                                         .added_gear_count = added.size(),
                                         .added_gear_runs = copy.added_gear_runs,
                                         .gears_built = copy.gears_built,
                                         .gears_dropped = copy.gears_dropped,
                                         .is_shifting = copy.is_shifting};
    receive(context, &statistics);
  });
}

gs_status* Describe(gs_manager* manager, gs_graph_id id, gs_path path, gs_text_sink out) {
  return GuardFromForks([&] {
    const std::string json = manager->Find(id)->Describe(path);
    Write(out, json);
  });
}

gs_status* TrimGraph(gs_manager* manager, gs_graph_id id) {
  return Guard([&] { manager->Find(id)->Trim(); });
}

gs_status* CacheOutcome(gs_manager* manager, gs_graph_id id, gs_cache_outcome* out) {
  return Guard([&] { *out = manager->Find(id)->CacheOutcome(); });
}

gs_status* WeightSize(gs_manager* manager, gs_graph_id id, size_t* out_bytes) {
  return GuardFromForks([&] { *out_bytes = manager->Find(id)->WeightSize(); });
}

constexpr gs_hybrid kTable{.struct_size = sizeof(gs_hybrid),
                           .create = Create,
                           .destroy = Destroy,
                           .add_graph = AddGraph,
                           .replace_model = ReplaceModel,
                           .build_graph = BuildGraph,
                           .run_graph = RunGraph,
                           .run_graph_async = RunGraphAsync,
                           .needs_rebuild = NeedsRebuild,
                           .get_compiled_flag = GetCompiledFlag,
                           .set_compiled_flag = SetCompiledFlag,
                           .remove_graph = RemoveGraph,
                           .finalize = Finalize,
                           .graph_info = GraphInfo,
                           .statistics = Statistics,
                           .describe = Describe,
                           .trim = TrimGraph,
                           .cache_outcome = CacheOutcome,
                           .weight_size = WeightSize,
                           .run_graph_in = RunGraphIn,
                           .add_gear = AddGear};

}  // namespace
}  // namespace gs::hybrid

GS_PLUGIN({"hybrid.manager", GS_HYBRID_ID, &gs::hybrid::kTable})
