#include "passes/optimize.hpp"

#include <algorithm>

#include "passes/fusion.hpp"
#include "passes/plugin_fusions.hpp"
#include "passes/precision.hpp"
#include "passes/propagate.hpp"

namespace gs::lowering {
namespace {

void Fuse(Graph& graph, const Placer& placer) {
  ApplyFusions(graph, placer, Stage::kFoldedWeights, Stage::kFoldedWeights);
  graph.RemoveDeadNodes();
  ApplyPluginFusions(graph, placer, /*late=*/false);
  ApplyFusions(graph, placer, Stage::kSpellings, Stage::kLayouts);
  ApplyPluginFusions(graph, placer, /*late=*/true);
}

void Simplify(Graph& graph, const Placer& placer, Refusals& refusals) {
  KeepWeightsNarrow(graph, placer);
  Propagate(graph, placer.target(), refusals);
  if (refusals.empty()) {
    Fuse(graph, placer);
  } else {
    graph.RemoveDeadNodes();
  }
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

void RunPasses(Graph& graph, const Target& target, Placer::Scope scope, Refusals refusals) {
  // Patterns are matched in the model's own types, before any cast stands in their way.
  const Placer widening(target, scope, Placer::Types::kMayWiden);
  Simplify(graph, widening, refusals);
  // Nodes that differed in type may now fuse, and constants that no kernel took may fold.
  if (WidenHalves(graph, widening) && refusals.empty()) {
    Simplify(graph, Placer(target, scope, Placer::Types::kAsWritten), refusals);
  }
  if (refusals.empty()) MarkPaddedWeights(graph);
  graph.RemoveDeadNodes();
  RefuseUnclaimedNodes(graph, target, refusals);
  refusals.ThrowIfAny();
}

}  // namespace

void Optimize(Graph& graph, const Target& target, Refusals refusals) {
  RunPasses(graph, target, Placer::Scope::kModel, std::move(refusals));
}

void OptimizeBody(Graph& graph, const Target& target) {
  RunPasses(graph, target, Placer::Scope::kBody, {});
}

}  // namespace gs::lowering
