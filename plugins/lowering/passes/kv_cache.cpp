// Finds a decoder's caches, and makes sure that only attention sees the order of their elements.
#include "passes/kv_cache.hpp"

#include <algorithm>
#include <optional>

#include "gearshift/ops/attention/fused.hpp"
#include "gearshift/ops/attention/group_query.hpp"
#include "gearshift/ops/attention/multi_head.hpp"
#include "gearshift/ops/attention/standard.hpp"

namespace gs::lowering {
namespace {

// The values follow the keys, among the inputs and among the outputs.
std::optional<size_t> PastKeyInputOf(const Node& node) {
  const std::string op = node.QualifiedOp();
  if (op == "com.microsoft.GroupQueryAttention") return ops::GroupQueryAttention::kPastKey;
  if (op == "gearshift.Attention") return ops::FusedAttention::kPastKey;
  if (op == "Attention") return ops::Attention::kPastKey;
  if (op == "com.microsoft.MultiHeadAttention") return ops::MultiHeadAttention::kPastKey;
  return std::nullopt;
}

size_t OnlyPlaceAmong(const std::vector<ValueId>& ports, ValueId id, const Graph& graph,
                      const char* kind) {
  RequireSupport(std::ranges::count(ports, id) == 1, "'", graph.values[id].name,
                 "' must be exactly one of the model's ", kind);
  return static_cast<size_t>(std::ranges::find(ports, id) - ports.begin());
}

void RequireNoOtherReader(const Graph& graph, const Target& target, const Node& attention,
                          size_t past_input, ValueId present) {
  const ValueId past = attention.inputs[past_input];
  RequireSupport(std::ranges::count(graph.outputs, past) == 0, "'", graph.values[past].name,
                 "' is also an output");
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if ((id != past && id != present) || (&node == &attention && i == past_input)) continue;
      RequireSupport(HasFlag(target.registry().OperatorFor(node), GS_OPERATOR_SHAPE_ONLY), node,
                     " also reads the elements of '", graph.values[id].name, "'");
    }
  }
}

void StoreLengthFirst(Graph& graph, const Target& target, Node& node, size_t past_key,
                      std::vector<gs_kv_cache>& caches) {
  RequireSupport(!target.AcceleratorClaims(node, LoadTimeNode(graph, node).get()),
                 "it runs on a second backend, whose memory is not the caller's");
  for (size_t side = 0; side < 2; ++side) {
    const ValueId present = node.outputs[ops::KvCache::kPresentKey + side];
    caches.push_back({OnlyPlaceAmong(graph.inputs, node.inputs[past_key + side], graph, "inputs"),
                      OnlyPlaceAmong(graph.outputs, present, graph, "outputs")});
    RequireNoOtherReader(graph, target, node, past_key + side, present);
  }
  node.attributes.SetInt(ops::KvCache::kLengthFirst, 1);
}

}  // namespace

std::vector<gs_kv_cache> StoreCachesLengthFirst(Graph& graph, const Target& target) {
  std::vector<gs_kv_cache> caches;
  for (Node& node : graph.nodes) {
    const std::optional<size_t> past_key = PastKeyInputOf(node);
    if (!past_key || node.input(*past_key) == kNoValue) continue;
    WithContext([&] { StoreLengthFirst(graph, target, node, *past_key, caches); },
                "option kv_cache_in_place: the cache of ", node);
  }
  RequireSupport(!caches.empty(),
                 "option kv_cache_in_place: no attention node of the model takes a past");
  return caches;
}

}  // namespace gs::lowering
