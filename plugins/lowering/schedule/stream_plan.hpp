// Works out, before any run, which streams wait for which, and when memory can be reused.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "compile/compiled_node.hpp"

namespace gs::lowering {

struct StreamPlan {
  std::set<size_t> side_streams;  // Those that get work.
  std::vector<size_t> events;     // The stream that records each.
  std::vector<size_t> notifies;

  // A block is reused only by the stream that wrote it, once that stream is known to be behind
  // every reader. These values never get there, and are freed when all streams are idle.
  std::vector<ValueId> kept_to_end;
};

// The nodes are in dispatch order. Fills in their signals, and the values that they keep alive.
StreamPlan PlanStreams(const Graph& graph, std::span<CompiledNode> nodes, const Devices& devices);

}  // namespace gs::lowering
