// One model under one set of options: its routing, and the state of its build.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>

#include "build.hpp"
#include "gearshift/cpp/fork_safety.hpp"
#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/model_source.hpp"
#include "gearshift/cpp/process.hpp"
#include "options/graph_options.hpp"
#include "router.hpp"
#include "run_order.hpp"
#include "workers.hpp"

namespace gs::hybrid {

// What the graphs under one id have in common while their model is replaced.
struct GraphSettings {
  Feature<gs_lowering> lowering;
  Warn warn;
  GraphOptions options;
  PerProcess<Workers>* shifting_thread = nullptr;  // The manager's.
};

// Thread-safe. It owns all that belongs to it, so the last reference to go releases everything.
class ManagedGraph {
 public:
  // Opens the model once, which is what lets every gear and the fallback share its weights.
  ManagedGraph(std::shared_ptr<const GraphSettings> settings, const TakenSource& source);

  const std::shared_ptr<const GraphSettings>& settings() const { return settings_; }
  Router& router() { return router_; }

  // Null for a model without state, whose runs may overlap.
  RunOrder* run_order() { return router_.info().state_count > 0 ? &run_order_.Get() : nullptr; }

  // Returns the build, if this call made it.
  std::shared_ptr<Build> BuildIfNeeded();
  bool compiled() const;
  void set_compiled(bool flag);

  // FAILED_PRECONDITION while a rebuild is needed.
  std::shared_ptr<Build> CurrentBuild() const;

  void AddGear(std::span<const gs_tensor> inputs);

  std::string Describe(gs_path path) const;
  gs_cache_outcome CacheOutcome() const;
  size_t WeightSize() const;
  GraphStatistics Statistics() const;
  void Trim();

 private:
  // One call's build, whose outcome the calls that overlap it share.
  struct Attempt {
    bool finished = false;
    OwnedStatus failure;
  };

  // Null if there has been none.
  std::shared_ptr<Build> LastBuild() const;

  std::shared_ptr<const GraphSettings> settings_;
  std::shared_ptr<void> source_lease_;
  Owned<gs_model> model_;
  const gs_signature& signature_;
  Router router_;
  PerProcess<RunOrder> run_order_;  // A forked child does not wait for its parent's runs.

  mutable ForkSafeMutex mutex_;  // Guards all below.
  std::condition_variable attempt_finished_;
  std::shared_ptr<Attempt> attempt_;
  std::shared_ptr<Build> build_;  // Outlasts a cleared flag, which may be set again.
  bool compiled_ = false;
};

// A run that has been accepted. It keeps what it needs, whatever then happens to the graph.
struct RoutedRun {
  RoutedRun(std::shared_ptr<ManagedGraph> of, std::span<const gs_tensor> inputs);

  // A run that fails on a gear is not tried again on the fallback.
  void Run(std::span<const gs_tensor> inputs, gs_output_allocator outputs,
           const gs_run_memory* memory) const;

  std::shared_ptr<ManagedGraph> graph;
  std::shared_ptr<Build> build;
  std::shared_ptr<const AddedGear> added_gear;
  gs_route route{};
};

// Once the build's shifter has asked for it. A failure only puts the shift off.
void ShiftInBackground(const std::shared_ptr<ManagedGraph>& graph,
                       const std::shared_ptr<Build>& build) noexcept;

}  // namespace gs::hybrid
