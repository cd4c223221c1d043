#include "passes/fusions/gated_silu.hpp"

#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

std::optional<Node> FuseGatedSilu(Rewriter& graph, const Node& root) {
  const auto operands = MatchGatedSilu(graph, root.outputs[0]);
  if (!operands) return std::nullopt;
  return FusedNode("GatedSilu", {operands->begin(), operands->end()});
}

const Fusion kGatedSiluFusion({.name = "gated_silu",
                               .stage = Stage::kSpellings,
                               .rules = {FuseGatedSilu}});

}  // namespace
}  // namespace gs::lowering
