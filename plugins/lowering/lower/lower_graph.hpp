// Converts compiled graphs into one Init, a Main for each, and one DeInit.
#pragma once

#include <memory>
#include <span>

#include "caller_memory.hpp"
#include "compile/compiled_graph.hpp"
#include "runtime/exec_graph.hpp"

namespace gs::lowering {

struct LoweredSizes {
  size_t weight_bytes = 0;
  size_t workspace_bytes = 0;
  size_t accelerator_workspace_bytes = 0;  // Its share of workspace_bytes.
  size_t weight_count = 0;                 // Of those that Init packs or copies.
};

// The program borrows the graphs and the target.
LoweredSizes Lower(std::span<const std::unique_ptr<CompiledGraph>> graphs, const Target& target,
                   const CallerMemory& callers, HostResourceCenter& resources,
                   LoweredProgram& program);

}  // namespace gs::lowering
