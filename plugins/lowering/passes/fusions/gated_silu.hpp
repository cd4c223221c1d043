// Recognises the gate of a Llama-style feed-forward layer: SiLU(gate) * up.
#pragma once

#include "passes/rewriter.hpp"

namespace gs::lowering {

// The gate and up.
inline std::optional<std::array<ValueId, 2>> MatchGatedSilu(const Rewriter& graph, ValueId id) {
  for (const auto& [activated, up] : graph.Commuted(id, "Mul")) {
    if (graph.readers(activated) != 1) continue;
    for (const auto& [gate, sigmoid] : graph.Commuted(activated, "Mul")) {
      if (graph.Operand(sigmoid, "Sigmoid") == gate) return std::array{gate, up};
    }
  }
  return std::nullopt;
}

}  // namespace gs::lowering
