// The graphs by id, and the work that is outstanding on them.
#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "gearshift/cpp/fork_safety.hpp"
#include "gearshift/cpp/process.hpp"
#include "managed_graph.hpp"
#include "workers.hpp"

namespace gs::hybrid {

// Thread-safe. Its lock guards only the table: nothing is opened, built, run or freed under it.
class Manager {
 public:
  Manager(Host host, gs_options options);

  void Add(gs_graph_id id, const TakenSource& source, gs_options options);
  void ReplaceModel(gs_graph_id id, const TakenSource& source);
  void Remove(gs_graph_id id);
  void Finalize();

  // Null for an unknown id.
  std::shared_ptr<ManagedGraph> TryFind(gs_graph_id id);
  std::shared_ptr<ManagedGraph> Find(gs_graph_id id);
  // As Find, but after Finalize the error is FAILED_PRECONDITION.
  std::shared_ptr<ManagedGraph> FindForWork(gs_graph_id id);

  void Run(gs_graph_id id, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
           const gs_run_memory* memory, gs_route* out_route);
  void RunAsync(gs_graph_id id, const gs_async_run& request);

 private:
  std::unique_lock<std::mutex> Lock();

  // These need the lock.
  void BeginLease();
  void AdoptAfterFork();
  void RequireOpen() const;
  void RequireFree(gs_graph_id id) const;

  Host host_;
  Feature<gs_lowering> lowering_;
  Workers::Limits limits_;

  // Every graph in the table holds the lease, and all work holds its graph. So once the manager has
  // let go of both, the lease ends exactly when nothing is outstanding.
  ForkSafeMutex mutex_;          // Guards the next four.
  std::shared_ptr<void> lease_;  // Null after Finalize.
  std::shared_future<void> lease_ended_;
  pid_t leased_in_ = 0;
  std::unordered_map<gs_graph_id, std::shared_ptr<ManagedGraph>> graphs_;

  PerProcess<Workers> workers_;
  PerProcess<Workers> shifting_thread_;
};

}  // namespace gs::hybrid
