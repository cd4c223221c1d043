#include "schedule/partition.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "gearshift/ops/types.hpp"

namespace gs::lowering {
namespace {

constexpr size_t kMaxHostElements = 64;

const char* OperatorNameOf(Transfer transfer) {
  if (transfer == Transfer::kWithinDevice) return "DeviceCopy";
  return transfer == Transfer::kUpload ? "Upload" : "Download";
}

// The integers that the host reads to work out sizes, and the masks, indices and counts that those
// come from, such as a length that is the sum of a request's mask.
std::vector<bool> FindSourcesOfSizes(const Graph& graph, const Target& target) {
  std::vector<bool> is_source(graph.values.size());
  const auto mark = [&](ValueId id) {
    if (!Contains(ops::kFloats, graph.values[id].type)) is_source[id] = true;
  };
  for (size_t n = graph.nodes.size(); n-- > 0;) {
    const Node& node = graph.nodes[n];
    const gs_operator& op = target.registry().OperatorFor(node);
    if (HasFlag(op, GS_OPERATOR_SHAPE_ONLY)) continue;
    const bool gives_source =
        std::ranges::any_of(Present(node.outputs), [&](ValueId id) { return is_source[id]; });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && (gives_source || IsValueInput(op, i))) mark(node.inputs[i]);
    }
  }
  return is_source;
}

class Partitioner {
 public:
  Partitioner(Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        sources_of_sizes_(FindSourcesOfSizes(graph, target)),
        stream_(target.devices().first_accelerator_stream()),
        shares_memory_(target.devices().OfStream(stream_).Has(GS_BACKEND_HOST_ADDRESSABLE)) {}

  void Run() {
    graph_.ForEachNode([&](const Node& node) { names_.insert(node.name); });
    const DevicePorts& ports = target_.device_ports();
    for (const size_t i : ports.inputs) graph_.values[graph_.inputs[i]].on_accelerator = true;
    for (Node& node : std::exchange(graph_.nodes, {})) {
      WithContext([&] { Place(node); }, node);
      graph_.nodes.push_back(std::move(node));
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const ValueId id = graph_.outputs[i];
      graph_.outputs[i] = std::ranges::count(ports.outputs, i) > 0 ? AsDeviceOutput(id)
                                                                   : On(/*accelerator=*/false, id);
    }
  }

 private:
  void Place(Node& node) {
    const gs_operator& op = target_.registry().OperatorFor(node);
    const bool is_view = HasFlag(op, GS_OPERATOR_VIEW);
    const bool accelerated = is_view ? graph_.values[node.inputs[0]].on_accelerator
                                     : !node.on_host && IsForAccelerator(node);
    if (accelerated) node.stream = stream_;
    if (shares_memory_) return;
    for (size_t i = 0; i < node.inputs.size() && !HasFlag(op, GS_OPERATOR_SHAPE_ONLY); ++i) {
      node.inputs[i] = On(accelerated && !IsValueInput(op, i), node.inputs[i]);
    }
    for (const ValueId id : Present(node.outputs)) {
      graph_.values[id].on_accelerator = accelerated;
      if (!is_view) launched_.insert(id);
    }
  }

  // A source of sizes stays where its inputs are, or the host would wait for it in mid-run.
  bool IsForAccelerator(const Node& node) const {
    const auto is_source = [&](ValueId id) { return sources_of_sizes_[id]; };
    const auto is_on_host = [&](ValueId id) { return !graph_.values[id].on_accelerator; };
    const bool prefers_host = std::ranges::all_of(Present(node.outputs), is_source) &&
                              std::ranges::all_of(Present(node.inputs), is_on_host);
    const LoadTimeNode bound(graph_, node);
    return prefers_host ? target_.OnlyAcceleratorClaims(node, bound.get())
                        : target_.AcceleratorClaims(node, bound.get());
  }

  // The value, or its one copy on the other side. Constants and state lie where they are needed.
  ValueId On(bool accelerator, ValueId id) {
    if (id == kNoValue) return id;
    const Value value = graph_.values[id];
    if (value.constant || value.is_state || value.on_accelerator == accelerator) return id;
    const auto [twin, is_new] = twins_.try_emplace(id);
    if (is_new)
      twin->second = AddTransfer(accelerator ? Transfer::kUpload : Transfer::kDownload, id);
    return twin->second;
  }

  // A launch must write it straight into the caller's block. So it is copied if it is an input, a
  // constant, a view or another output.
  ValueId AsDeviceOutput(ValueId id) {
    id = On(/*accelerator=*/true, id);
    if (launched_.erase(id) > 0 || graph_.values[id].is_state) return id;
    WithContext([&] { target_.devices().OfStream(stream_).RequireAbility(Ability::kCopy); },
                "option device_outputs: '", graph_.values[id].name, "' must be copied");
    const ValueId copy = AddTransfer(Transfer::kWithinDevice, id);
    launched_.erase(copy);
    return copy;
  }

  ValueId AddTransfer(Transfer transfer, ValueId source) {
    const Value value = graph_.values[source];
    const char* op = OperatorNameOf(transfer);
    std::string name = StrCat(value.name, '/', op);
    while (!names_.insert(name).second) name += '#';
    const ValueId copy = graph_.Add({.name = name,
                                     .type = value.type,
                                     .shape = value.shape,
                                     .on_accelerator = transfer != Transfer::kDownload});
    graph_.nodes.push_back({.name = name,
                            .domain = "gearshift",
                            .op = op,
                            .inputs = {source},
                            .outputs = {copy},
                            .index = graph_.nodes.empty() ? 0 : graph_.nodes.back().index,
                            .stream = stream_,
                            .transfer = transfer});
    launched_.insert(copy);
    return copy;
  }

  Graph& graph_;
  const Target& target_;
  std::vector<bool> sources_of_sizes_;
  size_t stream_;
  bool shares_memory_;
  std::unordered_map<ValueId, ValueId> twins_;
  std::unordered_set<ValueId> launched_;  // Written by a launch, and not yet a device output.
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
