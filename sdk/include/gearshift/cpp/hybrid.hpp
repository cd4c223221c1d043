// The graph manager, for C++. Failures are thrown as gs::Error.
//
//   gs::GraphManager manager(host);
//   manager.AddGraph(0, "model.onnx", {{"gears", "batch=1"}});
//   manager.BuildGraph(0);
//   const gs_route route = manager.RunGraph(0, inputs, allocator);
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/hybrid.h"

namespace gs {

inline const char* PathName(gs_path path) { return path == GS_PATH_GEAR ? "gear" : "dynamic"; }

inline const char* CacheOutcomeName(gs_cache_outcome outcome) {
  if (outcome == GS_CACHE_OFF) return "off";
  return outcome == GS_CACHE_HIT ? "hit" : "miss";
}

// A copy of gs_graph_statistics.
struct GraphStatistics {
  struct Miss {
    std::vector<gs_shape> shapes;
    uint64_t count = 0;
  };
  struct AddedGear {
    std::vector<gs_shape> shapes;
    uint64_t hits = 0;
    uint64_t bytes = 0;
    int32_t number = 0;
  };
  std::vector<uint64_t> gear_hits;
  uint64_t dynamic_runs = 0;
  std::vector<Miss> misses;
  uint64_t unlisted_misses = 0;
  gs_executor_statistics gear_totals{};
  gs_executor_statistics dynamic_totals{};
  size_t gear_executors = 0;
  size_t dynamic_executors = 0;
  std::vector<AddedGear> added_gears;
  uint64_t added_gear_runs = 0;
  uint64_t gears_built = 0;
  uint64_t gears_dropped = 0;
  bool is_shifting = false;
};

// Kernels for one model alone, and their context. See gs_model_source.
struct ModelKernels {
  const gs_operators* table = nullptr;
  void* context = nullptr;
};

class GraphManager {
 public:
  // Must not throw. status is null on success.
  using Done = std::function<void(OwnedStatus status, gs_route, std::span<const gs_tensor>)>;

  // The host must outlive the manager.
  explicit GraphManager(Host host, const OptionList& options = {})
      : hybrid_(host.Acquire<gs_hybrid>("hybrid.manager", "1", GS_HYBRID_ID)) {
    Check(hybrid_->create(hybrid_.self, OptionView(options).get(), &manager_));
  }
  GraphManager(const GraphManager&) = delete;
  GraphManager& operator=(const GraphManager&) = delete;
  ~GraphManager() { hybrid_->destroy(manager_); }

  // For calling the C interface directly.
  const gs_hybrid* table() const { return hybrid_.table; }
  gs_manager* get() const { return manager_; }

  void AddGraph(gs_graph_id id, const std::string& path, const OptionList& options = {},
                const gs_observer* observer = nullptr, ModelKernels kernels = {}) {
    AddGraph(id, SourceOf(path, observer, kernels), options);
  }
  void AddGraph(gs_graph_id id, const gs_model_source& source, const OptionList& options = {}) {
    Check(hybrid_->add_graph(manager_, id, &source, OptionView(options).get()));
  }

  void ReplaceModel(gs_graph_id id, const std::string& path, const gs_observer* observer = nullptr,
                    ModelKernels kernels = {}) {
    ReplaceModel(id, SourceOf(path, observer, kernels));
  }
  void ReplaceModel(gs_graph_id id, const gs_model_source& source) {
    Check(hybrid_->replace_model(manager_, id, &source));
  }

  void BuildGraph(gs_graph_id id, std::span<const gs_tensor> samples = {}) {
    Check(hybrid_->build_graph(manager_, id, samples.data(), samples.size()));
  }

  void AddGear(gs_graph_id id, std::span<const gs_tensor> inputs) {
    RequireSupport(GS_HAS(gs_hybrid, hybrid_.table, add_gear) && hybrid_->add_gear != nullptr,
                   "this graph manager cannot add gears");
    Check(hybrid_->add_gear(manager_, id, inputs.data(), inputs.size()));
  }

  gs_route RunGraph(gs_graph_id id, std::span<const gs_tensor> inputs,
                    gs_output_allocator outputs) {
    gs_route route{};
    Check(hybrid_->run_graph(manager_, id, inputs.data(), inputs.size(), outputs, &route));
    return route;
  }

  gs_route RunGraphIn(gs_graph_id id, std::span<const gs_tensor> inputs,
                      const gs_run_memory& memory, gs_output_allocator outputs = {}) {
    gs_route route{};
    Check(hybrid_->run_graph_in(manager_, id, inputs.data(), inputs.size(), outputs, &memory,
                                &route));
    return route;
  }

  // The inputs' memory must last until done is called; done can own it by capture. With no
  // allocator, the outputs last until done returns.
  void RunGraphAsync(gs_graph_id id, std::span<const gs_tensor> inputs, Done done,
                     gs_output_allocator outputs = {}, const gs_run_memory* memory = nullptr) {
    const gs_async_run run{.struct_size = sizeof(run),
                           .inputs = inputs.data(),
                           .input_count = inputs.size(),
                           .outputs = outputs,
                           .context = new Done(std::move(done)),
                           .done =
                               [](void* context, gs_status* status, gs_route route,
                                  const gs_tensor* results, size_t count) noexcept {
                                 const std::unique_ptr<Done> callback(static_cast<Done*>(context));
                                 (*callback)(OwnedStatus(status), route, {results, count});
                               },
                           .memory = memory};
    gs_status* refusal = hybrid_->run_graph_async(manager_, id, &run);
    if (refusal != nullptr) delete static_cast<Done*>(run.context);
    Check(refusal);
  }

  bool NeedsRebuild(gs_graph_id id) const { return hybrid_->needs_rebuild(manager_, id) != 0; }

  bool GetCompiledFlag(gs_graph_id id) const {
    int32_t flag = 0;
    Check(hybrid_->get_compiled_flag(manager_, id, &flag));
    return flag != 0;
  }

  void SetCompiledFlag(gs_graph_id id, bool flag) {
    Check(hybrid_->set_compiled_flag(manager_, id, flag ? 1 : 0));
  }

  gs_cache_outcome CacheOutcome(gs_graph_id id) const {
    gs_cache_outcome outcome = GS_CACHE_OFF;
    Check(hybrid_->cache_outcome(manager_, id, &outcome));
    return outcome;
  }

  size_t GetModelWeightSize(gs_graph_id id) const {
    size_t bytes = 0;
    Check(hybrid_->weight_size(manager_, id, &bytes));
    return bytes;
  }

  void Trim(gs_graph_id id) { Check(hybrid_->trim(manager_, id)); }
  void RemoveGraph(gs_graph_id id) { Check(hybrid_->remove_graph(manager_, id)); }
  void Finalize() { Check(hybrid_->finalize(manager_)); }

  // These three are valid until the graph is removed or its model replaced.
  const gs_graph_info& Info(gs_graph_id id) const {
    const gs_graph_info* info = nullptr;
    Check(hybrid_->graph_info(manager_, id, &info));
    return *info;
  }
  const gs_signature& Signature(gs_graph_id id) const { return *Info(id).signature; }
  std::span<const gs_shape> GearShapes(gs_graph_id id, size_t gear) const {
    const gs_graph_info& info = Info(id);
    if (gear >= info.gear_count) Fail(GS_OUT_OF_RANGE, "graph ", id, " has no gear ", gear);
    return {info.gear_shapes + gear * info.signature->input_count, info.signature->input_count};
  }

  GraphStatistics Statistics(gs_graph_id id) const {
    GraphStatistics copy;
    const auto receive = [](void* context, const gs_graph_statistics* from) noexcept {
      auto& to = *static_cast<GraphStatistics*>(context);
      to.gear_hits.assign(from->gear_hits, from->gear_hits + from->gear_count);
      to.dynamic_runs = from->dynamic_runs;
      for (const gs_miss& miss : std::span(from->misses, from->miss_count)) {
        to.misses.push_back({{miss.shapes, miss.shapes + miss.shape_count}, miss.count});
      }
      to.unlisted_misses = from->unlisted_misses;
      to.gear_totals = KnownPart(*from->gear_totals);
      to.dynamic_totals = KnownPart(*from->dynamic_totals);
      to.gear_executors = from->gear_executors;
      to.dynamic_executors = from->dynamic_executors;
      if (!GS_HAS(gs_graph_statistics, from, is_shifting)) return;
      for (const gs_added_gear& gear : std::span(from->added_gears, from->added_gear_count)) {
        to.added_gears.push_back(
            {{gear.shapes, gear.shapes + gear.shape_count}, gear.hits, gear.bytes, gear.number});
      }
      to.added_gear_runs = from->added_gear_runs;
      to.gears_built = from->gears_built;
      to.gears_dropped = from->gears_dropped;
      to.is_shifting = from->is_shifting != 0;
    };
    Check(hybrid_->statistics(manager_, id, receive, &copy));
    return copy;
  }

  // A JSON object.
  std::string Describe(gs_graph_id id, gs_path path) const {
    std::string json;
    Check(hybrid_->describe(manager_, id, path, SinkInto(json)));
    return json;
  }

 private:
  static gs_model_source SourceOf(const std::string& path, const gs_observer* observer,
                                  ModelKernels kernels) {
    return {sizeof(gs_model_source), path.c_str(), observer, kernels.table, kernels.context};
  }

  Feature<gs_hybrid> hybrid_;
  gs_manager* manager_ = nullptr;
};

}  // namespace gs
