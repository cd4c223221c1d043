#include <algorithm>

#include "gearshift/ops/moe/inputs.hpp"
#include "gearshift/ops/products/inputs.hpp"
#include "passes/precision.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

std::vector<ValueId> WeightsOf(const Node& node) {
  if (node.domain == kFusedDomain && node.op == "Linear") return {node.input(kLinearWeight)};
  if (node.domain != "com.microsoft" || node.op != "MoE") return {};
  const AttributeReader reader(node);
  return {node.input(ExpertInputs(reader, 0).weights), node.input(ExpertInputs(reader, 1).weights)};
}

}  // namespace

void MarkPaddedWeights(Graph& graph) {
  const auto fits = [&](ValueId id) {
    const Value& weight = graph.values[id];
    return weight.type == GS_FLOAT32 && weight.constant && weight.constant->FitsBFloat16();
  };
  for (Node& node : graph.nodes) {
    const std::vector<ValueId> weights = WeightsOf(node);
    if (weights.empty()) continue;
    const bool all_fit = std::ranges::all_of(weights, fits);
    // A model's own word for it is not taken.
    if (all_fit || AttributeReader(node).Has(kFitsBFloat16)) {
      node.attributes.SetInt(kFitsBFloat16, all_fit ? 1 : 0);
    }
  }
}

}  // namespace gs::lowering
