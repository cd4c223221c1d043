// Writes a Scan as a Loop, so that nothing after the passes knows of it.
#pragma once

#include "passes/expansion.hpp"

namespace gs::lowering {

// The first one. It runs over a batch too, and the import drops its input sequence_lens.
inline constexpr int64_t kBatchedScanOpset = 8;

void ExpandScan(const Expansion& expansion, const Node& scan);

}  // namespace gs::lowering
