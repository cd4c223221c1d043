// The gear graph and the dynamic graph of one model, built together.
#pragma once

#include <optional>
#include <span>

#include "executor_pool.hpp"
#include "gearshift/hybrid.h"

namespace gs::hybrid {

class Build {
 public:
  // Builds those that info asks for, in parallel. If both fail, the gear graph's error is thrown.
  Build(const gs_lowering& lowering, gs_model* model, const gs_graph_info& info);

  // Null if the options did not ask for that path.
  ExecutorPool* Find(gs_path path);

  // A run that fails on a gear is not tried again on the fallback.
  void Run(gs_route route, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
           const gs_run_memory* memory);

 private:
  std::optional<ExecutorPool> gears_;
  std::optional<ExecutorPool> dynamic_;
};

}  // namespace gs::hybrid
