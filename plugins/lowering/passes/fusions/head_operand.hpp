// The transposes and scales in front of an operand, which a fused operator can apply as it reads.
#pragma once

#include <vector>

#include "gearshift/ops/attention/heads.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {

inline constexpr size_t kHeadsRank = ops::kHeadRank;

using Axes = std::vector<int64_t>;

Axes InOrder(size_t rank);

// The order in full, for tensors of this rank.
Axes AxesOf(const Permutation& order, size_t rank = kHeadsRank);
Axes AxesOfTranspose(const Node& transpose, size_t rank = kHeadsRank);

// The one transpose that does `first`, then `second`.
Axes Compose(const Axes& first, const Axes& second);

// transpose(source, axes) * scale
struct HeadOperand {
  ValueId source;
  Axes axes;
  float scale = 1;
};

enum class Peel { kTransposes, kTransposesAndScales };

// The same operand, from as far back as those reach.
HeadOperand PeelOperand(const Rewriter& graph, HeadOperand operand, Peel peel);

}  // namespace gs::lowering
