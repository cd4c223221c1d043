#include "passes/optimize.hpp"

#include <algorithm>

#include "passes/fusions.hpp"
#include "passes/precision.hpp"
#include "passes/propagate.hpp"

namespace gs::lowering {
namespace {

void Fuse(Graph& graph, const Target& target) {
  using enum Rewriter::Direction;
  Rewriter::Apply(graph, target, FuseNormalization, kBackward);
  Rewriter::Apply(graph, target, FuseGelu, kBackward);
  for (const Rewriter::Rule rule : {FuseGatedSilu, FuseRotary, FuseStackedTranspose, FuseAttention,
                                    FuseRepeatedHeads, MeasureCacheByParts, FuseCache}) {
    Rewriter::Apply(graph, target, rule, kForward);
  }
  Rewriter::Apply(graph, target, FuseExperts, kForward);
  Rewriter::Apply(graph, target, FuseQuantised, kForward);
  // Last, since it would take the sums and products that the longer patterns start with.
  Rewriter::Apply(graph, target, FuseLinear, kForward);
  Rewriter::Apply(graph, target, FuseConvolution, kForward);
  MarkPaddedWeights(graph);
}

void RefuseUnclaimedNodes(const Graph& graph, const Target& target, Refusals& refusals) {
  const auto is_typed = [&](ValueId id) { return graph.values[id].type != 0; };
  for (const Node& node : graph.nodes) {
    if (!std::ranges::all_of(Present(node.outputs), is_typed)) continue;
    if (!NeedsKernel(node, target.registry().OperatorFor(node))) continue;
    refusals.Attempt(node, [&] {
      target.RefuseClash(graph, node);
      target.RequireClaim(node, LoadTimeNode(graph, node).get());
    });
  }
}

}  // namespace

void Optimize(Graph& graph, const Target& target, Refusals refusals) {
  KeepWeightsNarrow(graph, target);
  Propagate(graph, target, refusals);
  if (WidenHalves(graph, target) && refusals.empty()) {
    KeepWeightsNarrow(graph, target);
    Propagate(graph, target, refusals);
  }
  // While the nodes that were folded are still there to be seen.
  if (refusals.empty()) {
    Rewriter::Apply(graph, target, FuseTransposedWeight, Rewriter::Direction::kForward);
  }
  graph.RemoveDeadNodes();
  if (refusals.empty()) Fuse(graph, target);
  RefuseUnclaimedNodes(graph, target, refusals);
  refusals.ThrowIfAny();
}

}  // namespace gs::lowering
