#include "schedule/partition.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace gs::lowering {
namespace {

constexpr size_t kMaxHostElements = 64;

class Partitioner {
 public:
  Partitioner(Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        stream_(target.devices().first_accelerator_stream()),
        shares_memory_(target.devices().OfStream(stream_).Has(GS_BACKEND_HOST_ADDRESSABLE)) {}

  void Run() {
    graph_.ForEachNode([&](const Node& node) { names_.insert(node.name); });
    for (Node& node : std::exchange(graph_.nodes, {})) {
      WithContext([&] { Place(node); }, node);
      graph_.nodes.push_back(std::move(node));
    }
    for (ValueId& id : graph_.outputs) id = On(/*accelerator=*/false, id);
  }

 private:
  void Place(Node& node) {
    const gs_operator& op = target_.registry().OperatorFor(node);
    const bool is_view = HasFlag(op, GS_OPERATOR_VIEW);
    const bool accelerated =
        is_view ? graph_.values[node.inputs[0]].on_accelerator : !node.on_host && IsClaimed(node);
    if (accelerated) node.stream = stream_;
    if (shares_memory_) return;
    for (size_t i = 0; i < node.inputs.size() && !HasFlag(op, GS_OPERATOR_SHAPE_ONLY); ++i) {
      node.inputs[i] = On(accelerated && !IsValueInput(op, i), node.inputs[i]);
    }
    for (const ValueId id : Present(node.outputs)) graph_.values[id].on_accelerator = accelerated;
  }

  bool IsClaimed(const Node& node) const {
    return target_.AcceleratorClaims(node, LoadTimeNode(graph_, node).get());
  }

  // The value, or its one copy on the other side. Constants and state lie where they are needed.
  ValueId On(bool accelerator, ValueId id) {
    if (id == kNoValue) return id;
    const Value value = graph_.values[id];
    if (value.constant || value.is_state || value.on_accelerator == accelerator) return id;
    const auto [twin, is_new] = twins_.emplace(id, graph_.values.size());
    if (!is_new) return twin->second;

    const char* op = accelerator ? "Upload" : "Download";
    std::string name = StrCat(value.name, '/', op);
    while (!names_.insert(name).second) name += '#';
    graph_.Add(
        {.name = name, .type = value.type, .shape = value.shape, .on_accelerator = accelerator});
    graph_.nodes.push_back({.name = name,
                            .domain = "gearshift",
                            .op = op,
                            .inputs = {id},
                            .outputs = {twin->second},
                            .index = graph_.nodes.empty() ? 0 : graph_.nodes.back().index,
                            .stream = stream_,
                            .transfer = accelerator ? Transfer::kUpload : Transfer::kDownload});
    return twin->second;
  }

  Graph& graph_;
  const Target& target_;
  size_t stream_;
  bool shares_memory_;
  std::unordered_map<ValueId, ValueId> twins_;
  std::unordered_set<std::string> names_;
};

}  // namespace

void MarkShapeArithmetic(Graph& graph, const Target& target) {
  std::vector<bool> on_host(graph.values.size());
  const auto is_small = [&](ValueId id) {
    const gs_shape& shape = graph.values[id].shape;
    return IsStatic(shape) && ElementCount(shape) <= kMaxHostElements;
  };
  const auto is_at_hand = [&](ValueId id) {
    return on_host[id] || (graph.values[id].constant && is_small(id));
  };
  for (Node& node : graph.nodes) {
    node.on_host = node.bodies.empty() && std::ranges::all_of(Present(node.outputs), is_small) &&
                   (HasFlag(target.registry().OperatorFor(node), GS_OPERATOR_SHAPE_ONLY) ||
                    std::ranges::all_of(Present(node.inputs), is_at_hand)) &&
                   !target.OnlyAcceleratorClaims(node, LoadTimeNode(graph, node).get());
    for (const ValueId id : Present(node.outputs)) on_host[id] = node.on_host;
  }
}

void Partition(Graph& graph, const Target& target) {
  if (target.devices().accelerator() != nullptr) Partitioner(graph, target).Run();
}

}  // namespace gs::lowering
