// A compiled program with its pool of executors.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "gearshift/lowering.h"

namespace gs::hybrid {

// One of lowering's objects, with the function that ends it.
template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// Thread-safe. An executor serves one run at a time, so the pool grows to as many as have ever been
// needed at once.
class Program {
 public:
  // Compiles, and loads the first executor.
  Program(const gs_lowering& lowering, gs_model* model, const gs_compile_request& request);

  void Run(size_t entry, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
           const gs_run_memory* memory);

  std::string Describe() const;
  gs_cache_outcome CacheOutcome() const;

  // Only the idle executors.
  void Trim();

  // Adds every executor's statistics to totals, and returns how many executors there are.
  size_t AddUp(gs_executor_statistics& totals);

 private:
  struct Executor {
    Owned<gs_executor> handle;
    Executor* next_idle = nullptr;
    gs_executor_statistics last_seen{.struct_size = sizeof(gs_executor_statistics)};
  };

  Executor& Load();
  Executor& Take();
  void GiveBack(Executor& executor);

  const gs_lowering& lowering_;
  Owned<gs_program> program_;

  std::mutex mutex_;  // Guards all below.
  std::vector<std::unique_ptr<Executor>> executors_;
  Executor* idle_ = nullptr;  // A stack, so that the next run gets the warmest memory.
};

}  // namespace gs::hybrid
