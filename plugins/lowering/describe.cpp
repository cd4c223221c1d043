// Writes a program as JSON.
#include <map>
#include <set>

#include "cpu_nodes.hpp"
#include "gearshift/io/step_output.hpp"
#include "program.hpp"

namespace gs::lowering {
namespace {

Json ShapesOf(const Graph& graph, const std::vector<ValueId>& ids) {
  Json shapes = Json::array();
  for (const ValueId id : ids) {
    Json& sizes = shapes.emplace_back(graph.values[id].any_rank ? Json() : Json::array());
    if (sizes.is_null()) continue;
    for (const int64_t size : graph.values[id].shape) {
      sizes.push_back(std::max<int64_t>(size, GS_UNKNOWN_SIZE));
    }
  }
  return shapes;
}

// Plain data is no step, and neither are the kernels of another graph, so they go unlisted.
Json KernelsOf(const ExecGraph& graph, std::span<const Step> steps) {
  Json kernels = Json::array();
  std::map<size_t, size_t> positions;
  for (const auto [index, is_guard] : steps) {
    const KernelDef& kernel = graph.kernels[index];
    std::set<size_t> inputs;
    for (const size_t input : is_guard ? std::vector{index} : kernel.after) {
      if (positions.contains(input)) inputs.insert(positions[input]);
    }
    if (!is_guard) positions[index] = kernels.size();
    kernels.push_back({{"kernel", is_guard ? kernel.release_name : kernel.name},
                       {"node", kernel.node != nullptr ? kernel.node->name : ""},
                       {"inputs", inputs}});
  }
  return kernels;
}

Json StaticModelsOf(const CompiledGraph& graph) {
  Json models = Json::array();
  for (const Region& region : graph.regions()) {
    if (!region.model) continue;
    const StaticModel& model = *region.model;
    Json launches = Json::array();
    for (const StaticModel::Launch& launch : model.launches) {
      launches.push_back({{"node", launch.node->name},
                          {"op", launch.node->op},
                          {"variant", launch.task->variant},
                          {"backend", launch.task->device->backend_name()},
                          {"stream", launch.task->stream}});
    }
    size_t workspace_bytes = 0;
    for (const auto& [placement, bytes] : model.workspace_bytes) workspace_bytes += bytes;
    models.push_back({{"name", model.name},
                      {"workspace_bytes", workspace_bytes},
                      {"tensor_bytes", model.tensor_bytes},
                      {"launches", std::move(launches)}});
  }
  return models;
}

Json WeightsOf(const Program& program) {
  std::set<const Constant*> in_place;
  for (const auto& entry : program.entries()) {
    entry->ForEachWeight([&](const Weight& weight) {
      if (weight.in_place) in_place.insert(weight.in_place.get());
    });
  }
  size_t held = program.sizes().weight_bytes;
  size_t mapped = 0;
  for (const Constant* constant : in_place) {
    (constant->has_own_memory() ? held : mapped) += constant->size();
  }
  return {{"bytes", held}, {"mapped_bytes", mapped}, {"loaded", program.sizes().weight_count}};
}

Json CpuNodesOf(const Program& program) {
  Json nodes = Json::array();
  for (const CpuNode& node : FindCpuNodes(program.entries(), program.model().target())) {
    nodes.push_back({{"node", node.name}, {"op", node.op}, {"reason", node.reason}});
  }
  return nodes;
}

}  // namespace

std::string Describe(const Program& program) {
  const LoweredProgram& lowered = program.lowered();
  Json entries = Json::array();
  for (const auto& entry : program.entries()) {
    const Graph& graph = entry->graph();
    const ExecGraph& main = *lowered.mains[entries.size()];
    entries.push_back({{"name", entry->name()},
                       {"inputs", ShapesOf(graph, graph.inputs)},
                       {"outputs", ShapesOf(graph, graph.outputs)},
                       {"operators", graph.CountOperators()},
                       {"streams", entry->stream_plan().side_streams.size() + 1},
                       {"events", entry->stream_plan().events.size()},
                       {"notifies", entry->stream_plan().notifies.size()},
                       {"main", KernelsOf(main, main.steps)},
                       {"static_models", StaticModelsOf(*entry)}});
  }
  const Json description = {{"operators", {{"imported", program.model().imported_operators()}}},
                            {"cpu_nodes", CpuNodesOf(program)},
                            {"weights", WeightsOf(program)},
                            {"workspace_bytes", program.sizes().workspace_bytes},
                            {"init", KernelsOf(lowered.init, lowered.init.steps)},
                            {"deinit", KernelsOf(lowered.init, lowered.DeInitSteps())},
                            {"entries", std::move(entries)}};
  return JsonText(description);
}

}  // namespace gs::lowering
