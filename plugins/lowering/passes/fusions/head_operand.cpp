#include "passes/fusions/head_operand.hpp"

#include <algorithm>
#include <numeric>

#include "gearshift/cpp/broadcast.hpp"

#include "gearshift/ops/movement/transpose.hpp"

namespace gs::lowering {

Axes InOrder(size_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes AxesOf(const Permutation& order, size_t rank) {
  Axes axes(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    axes[axis] = static_cast<int64_t>(order.Source(axis, rank));
  }
  return axes;
}

Axes AxesOfTranspose(const Node& transpose, size_t rank) {
  return AxesOf(DefinitionOf<ops::Transpose>(transpose).order, rank);
}

Axes Compose(const Axes& first, const Axes& second) {
  Axes axes;
  for (const int64_t axis : second) axes.push_back(first[axis]);
  return axes;
}

HeadOperand PeelOperand(const Rewriter& graph, HeadOperand operand, Peel peel) {
  const size_t rank = operand.axes.size();
  while (graph.rank(operand.source) == rank) {
    const auto scaled = graph.Scaled(operand.source);
    if (const Node* transpose = graph.Producer(operand.source, "Transpose")) {
      operand.axes = Compose(AxesOfTranspose(*transpose, rank), operand.axes);
      operand.source = transpose->input(0);
    } else if (peel == Peel::kTransposesAndScales && scaled && graph.rank(scaled->first) == rank) {
      operand.scale *= scaled->second;
      operand.source = scaled->first;
    } else {
      break;
    }
  }
  return operand;
}

}  // namespace gs::lowering
