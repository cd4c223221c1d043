// Writes a Scan as a Loop, so that nothing after the passes knows of it.
#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace gs::lowering {

// The first one. It runs over a batch too, and the import drops its input sequence_lens.
inline constexpr int64_t kBatchedScanOpset = 8;

// Hands the nodes that replace the Scan to `visit`, which infers each before the next is made.
void ExpandScan(Graph& graph, const Node& scan, const std::function<void(Node)>& visit);

}  // namespace gs::lowering
