// List scheduling on rough costs: each node, taken in the order in which it could start, goes to
// the stream that can start it first.
#include "schedule/assign_streams.hpp"

#include <algorithm>
#include <tuple>

#include "support/topological_order.hpp"

namespace gs::lowering {
namespace {

// Only the proportions between branches matter, so an open size counts as a typical one.
constexpr double kTypicalSize = 16;
// Multiply-adds with a weight that take as long as writing one element.
constexpr double kProductsPerElement = 32;

double TypicalCount(const gs_shape& shape, size_t rank) {
  double count = 1;
  for (const int64_t size : std::span(shape.sizes, rank)) {
    count *= size < 0 ? kTypicalSize : static_cast<double>(size);
  }
  return count;
}

double CostOf(const Graph& graph, const Node& node) {
  double cost = 1;
  double rows = 1;
  for (const ValueId id : Present(node.outputs)) {
    const gs_shape& shape = graph.values[id].shape;
    cost += TypicalCount(shape, shape.rank);
    if (shape.rank > 0) rows = TypicalCount(shape, shape.rank - 1);
  }
  // Of a constant that comes first, as a table does, only a part is read.
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue || !graph.values[node.inputs[i]].constant) continue;
    const gs_shape& shape = graph.values[node.inputs[i]].shape;
    cost += rows * TypicalCount(shape, shape.rank) / kProductsPerElement;
  }
  return cost;
}

class StreamAssigner {
 public:
  StreamAssigner(Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        predecessors_(graph.Predecessors()),
        finish_(graph.nodes.size()),
        sources_(graph.nodes.size()),
        free_at_(target.devices().stream_count()) {}

  void Run() {
    std::vector<double> start(graph_.nodes.size());
    for (size_t i = 0; i < start.size(); ++i) {
      start[i] = ReadyAt(i);
      finish_[i] = start[i] + Cost(i);
    }
    for (const size_t i : TopologicalOrder(predecessors_, [&](size_t n) { return start[n]; })) {
      start[i] = Assign(i);
    }
    graph_.Reorder(TopologicalOrder(predecessors_, [&](size_t i) {
      return std::pair(Launches(i) && graph_.nodes[i].stream == kDefaultMainStreamId, start[i]);
    }));
  }

 private:
  bool Launches(size_t i) const {
    const Node& node = graph_.nodes[i];
    return !node.on_host && !HasFlag(target_.registry().OperatorFor(node), GS_OPERATOR_VIEW);
  }

  double Cost(size_t i) const { return Launches(i) ? CostOf(graph_, graph_.nodes[i]) : 0; }

  double ReadyAt(size_t i) const {
    double ready = 0;
    for (const size_t before : predecessors_[i]) ready = std::max(ready, finish_[before]);
    return ready;
  }

  // Returns when the node starts.
  double Assign(size_t i) {
    Node& node = graph_.nodes[i];
    const double ready = finish_[i] = ReadyAt(i);
    // Staying with the last input saves an event.
    const auto last =
        std::ranges::max_element(predecessors_[i], {}, [&](size_t n) { return finish_[n]; });
    const size_t near = sources_[i] =
        last == predecessors_[i].end() ? node.stream : sources_[*last];
    if (!Launches(i)) return ready;
    const auto merit = [&](size_t stream) {
      return std::tuple(std::max(ready, free_at_[stream]), stream != near, stream);
    };
    const size_t choices = target_.NeedsMainStream(node) ? 1 : target_.devices().streams_each();
    node.stream = std::ranges::min(std::views::iota(node.stream, node.stream + choices), {}, merit);
    sources_[i] = node.stream;
    const double start = std::max(ready, free_at_[node.stream]);
    finish_[i] = free_at_[node.stream] = start + Cost(i);
    return start;
  }

  Graph& graph_;
  const Target& target_;
  std::vector<std::vector<size_t>> predecessors_;
  std::vector<double> finish_;   // By node.
  std::vector<size_t> sources_;  // By node: the stream that writes its results.
  std::vector<double> free_at_;  // By stream.
};

}  // namespace

void AssignStreams(Graph& graph, const Target& target) {
  if (target.devices().stream_count() > 1) StreamAssigner(graph, target).Run();
}

}  // namespace gs::lowering
