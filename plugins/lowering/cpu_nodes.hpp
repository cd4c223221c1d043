// The nodes that stay on the CPU although a second backend was asked for.
#pragma once

#include <string>
#include <vector>

#include "compile/compiled_graph.hpp"

namespace gs::lowering {

struct CpuNode {
  std::string name;
  std::string op;
  std::string reason;
  bool is_by_request;
};

// Each once, whatever the gears. Arithmetic on shapes is left out, since the host needs its
// results.
std::vector<CpuNode> FindCpuNodes(std::span<const std::unique_ptr<CompiledGraph>> entries,
                                  const Target& target);

// Counts them by operator and reason. Empty if each is there by request.
std::string WarningAbout(std::span<const CpuNode> nodes, const Target& target);

}  // namespace gs::lowering
