#include "passes/fusion.hpp"

#include <map>
#include <utility>

namespace gs::lowering {
namespace {

// It is filled while the plugin loads, and only read afterwards.
auto& DefinedFusions() {
  static std::map<std::pair<Stage, std::string_view>, Fusion::Definition> fusions;
  return fusions;
}

}  // namespace

Fusion::Fusion(Definition definition) noexcept {
  const std::pair place(definition.stage, definition.name);
  DefinedFusions().emplace(place, std::move(definition));
}

void ApplyFusions(Graph& graph, const Placer& placer, Stage first, Stage last) {
  for (const auto& [place, fusion] : DefinedFusions()) {
    if (fusion.stage < first || fusion.stage > last) continue;
    Rewriter::Manner manner = fusion.manner;
    manner.keeps_folded_nodes = fusion.stage == Stage::kFoldedWeights;
    for (const Rewriter::Rule& rule : fusion.rules) Rewriter::Apply(graph, placer, rule, manner);
  }
}

}  // namespace gs::lowering
