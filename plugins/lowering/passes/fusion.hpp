// A fusion is one file in fusions/, which the build finds by itself. The file defines a Fusion:
//
//   const Fusion kGeluFusion({.name = "gelu", .stage = Stage::kSpellings, .rules = {FuseGelu}});
#pragma once

#include <string_view>
#include <vector>

#include "passes/rewriter.hpp"

namespace gs::lowering {

// In the order in which they run. Within a stage, fusions go by their names.
enum class Stage {
  kFoldedWeights,  // While the nodes that were folded are still there to be seen.
  kSpellings,      // One operator in place of its arithmetic.
  kAttention,
  kAttentionInputs,
  kLayers,
  kProducts,  // Late, since they would take the sums and products that longer patterns start with.
  kLayouts,
};

class Fusion {
 public:
  struct Definition {
    std::string_view name;
    Stage stage;
    std::vector<Rewriter::Rule> rules;  // Each passes over the whole graph before the next.
    Rewriter::Manner manner{};
  };

  explicit Fusion(Definition definition) noexcept;
};

// Runs our fusions of the stages from first to last.
void ApplyFusions(Graph& graph, const Placer& placer, Stage first, Stage last);

}  // namespace gs::lowering
