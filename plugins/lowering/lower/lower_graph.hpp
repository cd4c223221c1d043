// Converts compiled graphs into one Init, a Main for each, and one DeInit.
#pragma once

#include <memory>
#include <span>

#include "compile/compiled_graph.hpp"
#include "runtime/exec_graph.hpp"

namespace gs::lowering {

struct LoweredSizes {
  size_t weight_bytes = 0;
  size_t workspace_bytes = 0;
  size_t weight_count = 0;  // Of those that Init packs or copies.
};

// The program borrows the graphs and the devices.
LoweredSizes Lower(std::span<const std::unique_ptr<CompiledGraph>> graphs, const Devices& devices,
                   size_t memory_limit_bytes, LoweredProgram& program);

}  // namespace gs::lowering
