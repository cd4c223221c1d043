// Finds the gate of a Llama-style feed-forward layer: SiLU(gate) * up.
#include "passes/fusions.hpp"

namespace gs::lowering {

std::optional<Node> FuseGatedSilu(Rewriter& graph, const Node& root) {
  for (const auto& [activated, up] : graph.Commuted(root.outputs[0], "Mul")) {
    if (graph.readers(activated) != 1) continue;
    for (const auto& [gate, sigmoid] : graph.Commuted(activated, "Mul")) {
      if (graph.Operand(sigmoid, "Sigmoid") == gate) return FusedNode("GatedSilu", {gate, up});
    }
  }
  return std::nullopt;
}

}  // namespace gs::lowering
