// Finds a decoder's caches, and makes sure that only attention sees the order of their elements.
#include "passes/kv_cache.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "gearshift/ops/attention/fused.hpp"
#include "gearshift/ops/attention/group_query.hpp"
#include "gearshift/ops/attention/multi_head.hpp"
#include "gearshift/ops/attention/standard.hpp"
#include "passes/optimize.hpp"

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

// A graph's caches, by their places among its inputs and outputs.
using Caches = std::vector<gs_kv_cache>;

Caches StoreAllLengthFirst(Graph& graph, const Target& target);

size_t OnlyPlaceAmong(const std::vector<ValueId>& ports, ValueId id, const Graph& graph,
                      const char* kind) {
  RequireSupport(std::ranges::count(ports, id) == 1, "'", graph.values[id].name,
                 "' must be exactly one of the model's ", kind);
  return static_cast<size_t>(std::ranges::find(ports, id) - ports.begin());
}

// `knows_order` tells the node's inputs that may.
template <typename KnowsOrder>
void RequireNoReader(const Graph& graph, const Target& target, ValueId id,
                     const KnowsOrder& knows_order) {
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != id || knows_order(node, i)) continue;
      RequireSupport(HasFlag(target.registry().OperatorFor(node), GS_OPERATOR_SHAPE_ONLY), node,
                     " also reads the elements of '", graph.values[id].name, "'");
    }
  }
}

bool Never(const Node& /*node*/, size_t /*input*/) { return false; }

template <typename KnowsOrder>
void RequireUnreadPast(const Graph& graph, const Target& target, ValueId past,
                       const KnowsOrder& knows_order) {
  RequireSupport(std::ranges::count(graph.outputs, past) == 0, "'", graph.values[past].name,
                 "' is also an output");
  RequireNoReader(graph, target, past, knows_order);
}

template <typename KnowsOrder>
gs_kv_cache CheckedPair(const Graph& graph, const Target& target, ValueId past, ValueId present,
                        const KnowsOrder& knows_order) {
  RequireSupport(present != kNoValue, "'", graph.values[past].name, "' has no present");
  const gs_kv_cache pair{OnlyPlaceAmong(graph.inputs, past, graph, "inputs"),
                         OnlyPlaceAmong(graph.outputs, present, graph, "outputs")};
  RequireUnreadPast(graph, target, past, knows_order);
  RequireNoReader(graph, target, present, Never);
  return pair;
}

void StoreForAttention(Graph& graph, const Target& target, Node& node, size_t past_key,
                       Caches& caches) {
  RequireSupport(!target.AcceleratorClaims(node, LoadTimeNode(graph, node).get()),
                 "it runs on a second backend, whose memory is not the caller's");
  for (size_t side = 0; side < 2; ++side) {
    const auto is_own = [&](const Node& reader, size_t i) {
      return &reader == &node && i == past_key + side;
    };
    caches.push_back(CheckedPair(graph, target, node.inputs[past_key + side],
                                 node.outputs[ops::KvCache::kPresentKey + side], is_own));
  }
  node.attributes.SetInt(ops::KvCache::kLengthFirst, 1);
}

// For a branch that starts the cache afresh. The output keeps its shape.
void ReorderOutput(Graph& graph, const Node& owner, size_t output) {
  const ValueId present = graph.outputs[output];
  const auto append = [&](const char* op, std::vector<ValueId> inputs) -> Node& {
    constexpr int64_t kOpsetWithAllowZero = 14;
    const std::string name = StrCat(graph.values[present].name, "/length_first/", op);
    return graph.nodes.emplace_back(Node{.name = name,
                                         .op = op,
                                         .opset = kOpsetWithAllowZero,
                                         .inputs = std::move(inputs),
                                         .outputs = {graph.Add({.name = name})},
                                         .index = owner.index});
  };
  const ValueId shape = append("Shape", {present}).outputs[0];
  Node& turn = append("Transpose", {present});
  turn.attributes.SetInts("perm",
                          {ops::kTokenAxis, ops::kBatchAxis, ops::kHeadAxis, ops::kSizeAxis});
  Node& view = append("Reshape", {turn.outputs[0], shape});
  view.attributes.SetInt("allowzero", 1);
  graph.outputs[output] = view.outputs[0];
}

// By the If's outputs: the past of each that some branch appends to.
using Pasts = std::map<size_t, ValueId>;

ValueId Captured(const Node& node, const Body& body, size_t input) {
  return node.inputs[body.first_capture + input];
}

// A merged decoder has one branch for the first step, and one for those that have a past.
void StoreForBranch(const Node& node, Body& body, const Caches& own, const Pasts& pasts,
                    const Target& target) {
  bool has_changed = false;
  for (const auto& [output, past] : pasts) {
    if (std::ranges::count(own, output, &gs_kv_cache::output) > 0) continue;
    for (size_t i = 0; i < body.graph.inputs.size(); ++i) {
      if (Captured(node, body, i) != past) continue;
      RequireUnreadPast(body.graph, target, body.graph.inputs[i], Never);
    }
    // The results of a branch that can only fail have no such rank.
    if (body.graph.values[body.graph.outputs[output]].shape.rank != ops::kHeadRank) continue;
    ReorderOutput(body.graph, node, output);
    has_changed = true;
  }
  if (has_changed) OptimizeBody(body.graph, target);
}

void StoreForIf(Graph& graph, const Target& target, Node& node, Caches& caches) {
  std::vector<Caches> by_body;
  Pasts pasts;
  for (Body& body : node.bodies) {
    for (const gs_kv_cache& pair : by_body.emplace_back(StoreAllLengthFirst(body.graph, target))) {
      const ValueId past = Captured(node, body, pair.input);
      RequireSupport(pasts.emplace(pair.output, past).first->second == past,
                     "its branches append to different pasts");
    }
  }
  for (size_t i = 0; i < node.bodies.size(); ++i) {
    StoreForBranch(node, node.bodies[i], by_body[i], pasts, target);
  }
  const auto is_own = [&](const Node& reader, size_t /*input*/) { return &reader == &node; };
  for (const auto& [output, past] : pasts) {
    caches.push_back(CheckedPair(graph, target, past, node.outputs[output], is_own));
  }
}

Caches StoreAllLengthFirst(Graph& graph, const Target& target) {
  Caches caches;
  for (Node& node : graph.nodes) {
    const auto store = [&] {
      if (node.Is("If")) StoreForIf(graph, target, node, caches);
      const std::optional<size_t> past_key = PastKeyInputOf(node);
      if (past_key && node.input(*past_key) != kNoValue) {
        StoreForAttention(graph, target, node, *past_key, caches);
      }
    };
    WithContext(store, "the cache of ", node);
  }
  return caches;
}

}  // namespace

std::vector<gs_kv_cache> StoreCachesLengthFirst(Graph& graph, const Target& target) {
  Caches caches =
      WithContext([&] { return StoreAllLengthFirst(graph, target); }, "option kv_cache_in_place");
  RequireSupport(!caches.empty(),
                 "option kv_cache_in_place: no attention node of the model takes a past");
  return caches;
}

}  // namespace gs::lowering
