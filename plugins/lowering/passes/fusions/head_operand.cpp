#include "passes/fusions/head_operand.hpp"

#include <algorithm>
#include <numeric>

#include "gearshift/cpp/broadcast.hpp"

namespace gs::lowering {

Axes InOrder(size_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes AxesOf(const Node& node, std::string_view attribute, size_t rank) {
  Axes axes;
  const AttributeReader attributes(node);
  for (const int64_t axis : attributes.Ints(attribute)) {
    axes.push_back(static_cast<int64_t>(ResolveAxis(axis, rank)));
  }
  if (axes.empty()) {
    axes = InOrder(rank);
    std::ranges::reverse(axes);
  }
  return axes;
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
      operand.axes = Compose(AxesOf(*transpose, "perm", rank), operand.axes);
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
