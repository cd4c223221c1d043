// A compiled program with its pool of executors.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "gearshift/cpp/fork_safety.hpp"
#include "gearshift/lowering.h"

namespace gs::hybrid {

// One of lowering's objects, with the function that ends it.
template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

Owned<gs_program> Compile(const gs_lowering& lowering, gs_model* model,
                          const gs_compile_request& request);

// For a model that has loaded its weights.
Owned<gs_program> CompileAddedGear(const gs_lowering& lowering, gs_model* model,
                                   std::span<const gs_shape> shapes);

// With one executor. 0 if the compiler cannot tell.
size_t ProgramBytes(const gs_lowering& lowering, const gs_program* program);

// Thread-safe. An executor serves one run at a time, so the pool grows to as many as are needed at
// once.
class ExecutorPool {
 public:
  // Loads the first executor.
  ExecutorPool(const gs_lowering& lowering, Owned<gs_program> program);
  ~ExecutorPool();

  void Run(size_t entry, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
           const gs_run_memory* memory);

  std::string Describe() const;
  gs_cache_outcome CacheOutcome() const;

  // Apart from the weights.
  size_t EstimatedBytes();

  // Only the idle executors.
  void Trim();

  // For the janitor. Gives back the memory of the executors that have been idle for some calls.
  void Sweep();

  // Adds every executor's statistics to totals, and returns how many executors there are.
  size_t AddUp(gs_executor_statistics& totals);

 private:
  // An executor, and what the pool knows of it.
  struct Slot {
    Owned<gs_executor> handle;
    Slot* next_idle = nullptr;
    size_t idle_sweeps = 0;
    gs_executor_statistics last_seen{.struct_size = sizeof(gs_executor_statistics)};
  };

  Slot& Load();
  Slot& Take();
  void GiveBack(Slot& executor);
  void Retire(const Slot& executor);
  void StayWatched();

  const gs_lowering& lowering_;
  Owned<gs_program> program_;
  std::atomic<pid_t> watched_in_ = 0;  // A forked child has a janitor of its own.

  ForkSafeMutex mutex_;  // Guards all below.
  std::vector<std::unique_ptr<Slot>> executors_;
  Slot* idle_ = nullptr;              // A stack, so that the next run gets the warmest memory.
  gs_executor_statistics retired_{};  // The counts of the executors that are gone.
};

}  // namespace gs::hybrid
