// Finds a mixture that was traced as a loop over all of its experts, as optimum exports Qwen3-MoE:
//
//   token, slot = nonzero(one_hot(ids)[e])
//   result = swiglu(x[token] @ gate[e], x[token] @ up[e]) @ down[e]
//   y += scatter(zeros, token, result * weights[token, slot])
//
// A trace that left out an expert, because its example chose none, is run as it is written.
#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/movement/concat.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "gearshift/ops/movement/generators.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/expert_patterns.hpp"
#include "passes/fusions/head_operand.hpp"

namespace gs::lowering {
namespace {

// The places in `ids` that name one expert.
struct Places {
  ValueId ids;
  int64_t expert;
  int64_t experts;
  ValueId tokens;  // [places, 1], as is the next.
  ValueId slots;
};

const Node* GatherAlong(const Rewriter& graph, ValueId id, size_t axis) {
  const Node* gather = graph.Producer(id, "Gather");
  if (gather == nullptr) return nullptr;
  const size_t rank = graph.rank(gather->input(0));
  return ResolveAxis(DefinitionOf<ops::Gather>(*gather).axis, rank) == axis ? gather : nullptr;
}

// For one of the two columns of their coordinates.
std::optional<Places> MatchPlaces(const Rewriter& graph, ValueId column) {
  const Node* split = graph.Producer(column, "Split");
  const Node* turn = split != nullptr ? graph.Producer(split->input(0), "Transpose") : nullptr;
  if (turn == nullptr || split->outputs.size() != 2 || !HasRowsOf(graph, column, {1}) ||
      !HasRowsOf(graph, split->input(0), {2}) || AxesOfTranspose(*turn, 2) != Axes{1, 0}) {
    return std::nullopt;
  }
  ValueId mask = graph.Operand(turn->input(0), "NonZero");
  if (graph.Producer(mask, "Cast") != nullptr) mask = graph.Operand(mask, "Cast");
  const Node* pick = GatherAlong(graph, mask, 0);
  const Node* by_expert = pick != nullptr ? graph.Producer(pick->input(0), "Transpose") : nullptr;
  const Node* marks =
      by_expert != nullptr ? graph.Producer(by_expert->input(0), "OneHot") : nullptr;
  if (marks == nullptr || graph.rank(marks->outputs[0]) != 3 ||
      ResolveAxis(DefinitionOf<ops::OneHot>(*marks).axis, 3) != 2 ||
      graph.Sizes(marks->input(ops::OneHot::kValues)) != MakeShape({0, 1})) {
    return std::nullopt;
  }
  const Axes order = AxesOfTranspose(*by_expert, 3);
  const std::optional<int64_t> expert = graph.Integer(pick->input(ops::Indexed::kIndices));
  if (order[0] != 2 || !expert) return std::nullopt;
  const size_t token_column = order[1] == 0 ? 0 : 1;
  return Places{marks->input(0), *expert, graph.shape(marks->outputs[0]).sizes[2],
                split->outputs[token_column], split->outputs[1 - token_column]};
}

// weights, if the value is flatten(weights)[token * k + slot], as a column.
ValueId BeforeLookUp(const Rewriter& graph, ValueId id, const Places& places) {
  const Node* gather = GatherAlong(graph, BeforeViews(graph, id), 0);
  if (gather == nullptr || !HasRowsOf(graph, id, {1}) || !HasRowsOf(graph, gather->input(0), {1})) {
    return kNoValue;
  }
  const auto lists = [&](ValueId list, ValueId column) {
    return graph.rank(list) == 1 && BeforeViews(graph, list) == column;
  };
  for (const auto& [slots, start] : graph.Commuted(gather->input(ops::Indexed::kIndices), "Add")) {
    for (const auto& [tokens, k] : graph.Commuted(start, "Mul")) {
      if (lists(slots, places.slots) && lists(tokens, places.tokens) &&
          graph.Integer(k) == graph.shape(places.ids).sizes[1]) {
        return BeforeViews(graph, gather->input(0));
      }
    }
  }
  return kNoValue;
}

// x, if the value is x[token].
ValueId BeforePicking(const Rewriter& graph, ValueId rows, const Places& places) {
  const ValueId picked = BeforeViews(graph, rows);
  const ValueId x = graph.Operand(picked, "Gather");
  const gs_shape shape = graph.shape(x);
  if (shape.rank != 2 && (shape.rank != 3 || shape.sizes[0] != 1)) return kNoValue;
  const Node* gather = GatherAlong(graph, picked, shape.rank - 2);
  const bool matches = gather != nullptr && HasRowsOf(graph, rows, {SizeFromEnd(shape, 1)}) &&
                       BeforeViews(graph, gather->input(ops::Indexed::kIndices)) == places.tokens;
  return matches ? x : kNoValue;
}

const Node* ProductWithConstant(const Rewriter& graph, ValueId id) {
  const Node* product = graph.Producer(id, "MatMul");
  const bool matches = product != nullptr && graph.rank(product->input(0)) == 2 &&
                       graph.rank(product->input(1)) == 2 &&
                       graph.value(product->input(1)).constant;
  return matches ? product : nullptr;
}

// What all of a layer's experts have in common.
struct TracedLayer {
  bool operator==(const TracedLayer&) const = default;

  ValueId ids;
  int64_t experts;
  ValueId tokens;
  ValueId weights;
  std::array<float, 3> swiglu;
};

struct TracedExpert {
  TracedLayer layer;
  int64_t number;
  ValueId gate;  // [hidden, inner], as is the next.
  ValueId up;
  ValueId down;
};

std::optional<TracedExpert> MatchWeighted(const Rewriter& graph, ValueId results, ValueId weights,
                                          const Places& places) {
  const Node* down = ProductWithConstant(graph, graph.BeforeWidening(results));
  const auto gated = down != nullptr ? MatchGate(graph, down->input(0)) : std::nullopt;
  if (!gated) return std::nullopt;
  const Node* gate = ProductWithConstant(graph, gated->gate);
  const Node* up = ProductWithConstant(graph, gated->up);
  if (gate == nullptr || up == nullptr || gate->input(0) != up->input(0)) return std::nullopt;
  const ValueId x = BeforePicking(graph, gate->input(0), places);
  const ValueId all_weights = BeforeLookUp(graph, graph.BeforeWidening(weights), places);
  if (x == kNoValue || all_weights == kNoValue) return std::nullopt;
  const ops::Swiglu& swiglu = gated->swiglu;
  return TracedExpert{
      {places.ids, places.experts, x, all_weights, {swiglu.alpha, swiglu.beta, swiglu.limit}},
      places.expert,
      gate->input(1),
      up->input(1),
      down->input(1)};
}

// For one term of the sum. torch expands both the places and the updates, to the latter's shape.
std::optional<TracedExpert> MatchTracedExpert(const Rewriter& graph, const Node& scatter) {
  const ValueId rows = graph.Operand(scatter.input(ops::Indexed::kIndices), "Expand");
  const ValueId column = BeforeViews(graph, rows);
  const std::optional<Places> places = MatchPlaces(graph, column);
  if (!places || places->tokens != column || !HasRowsOf(graph, rows, {1})) return std::nullopt;
  ValueId updates = scatter.input(ops::Indexed::kUpdates);
  if (graph.Producer(updates, "Expand") != nullptr) updates = graph.Operand(updates, "Expand");
  if (!HasRowsOf(graph, updates, {graph.shape(scatter.outputs[0]).sizes[1]})) return std::nullopt;
  for (const auto& [results, weights] : graph.Commuted(updates, "Mul")) {
    if (auto expert = MatchWeighted(graph, results, weights, *places)) return expert;
  }
  return std::nullopt;
}

// In the order of their numbers. Empty unless the value is the sum of all of one layer's experts.
std::vector<TracedExpert> MatchTracedLayer(const Rewriter& graph, ValueId sum) {
  std::vector<TracedExpert> experts;
  for (const Node* add = nullptr; (add = graph.Producer(sum, "Add")) != nullptr;) {
    const Node* scatter = ScatterIntoZeros(graph, add->input(1), 0);
    const auto expert = scatter != nullptr ? MatchTracedExpert(graph, *scatter) : std::nullopt;
    if (!expert || (!experts.empty() && expert->layer != experts[0].layer)) return {};
    experts.push_back(*expert);
    sum = add->input(0);
  }
  if (experts.empty() || FillOf(graph, sum) != 0.0F) return {};
  std::ranges::sort(experts, {}, &TracedExpert::number);
  const auto numbers = std::views::iota(int64_t{0}, experts[0].layer.experts);
  if (!std::ranges::equal(experts, numbers, {}, &TracedExpert::number)) return {};
  return experts;
}

std::optional<Node> FuseTracedExperts(Rewriter& graph, const Node& root) {
  const std::vector<TracedExpert> experts = MatchTracedLayer(graph, root.outputs[0]);
  if (experts.empty()) return std::nullopt;
  const TracedLayer& layer = experts[0].layer;
  const std::optional<ExpertRouting> routing = MatchRouting(graph, layer.weights);
  if (!routing || routing->ids != layer.ids) return std::nullopt;

  std::vector<ValueId> ups;
  std::vector<ValueId> downs;
  for (const TracedExpert& expert : experts) {
    ups.insert(ups.end(), {expert.gate, expert.up});
    downs.push_back(expert.down);
  }
  const auto [alpha, beta, limit] = layer.swiglu;
  const Mixture mixture{layer.tokens,
                        *routing,
                        {.alpha = alpha, .beta = beta, .limit = limit, .in_halves = true},
                        StackTransposed(graph, ups, layer.experts),
                        StackTransposed(graph, downs, layer.experts)};
  return AsRows(EmitMixture(graph, mixture, root));
}

// As it is written, it takes some forty nodes for each expert, and no gear can hold them.
const Fusion kTracedExpertsFusion({.name = "experts_traced",
                                   .stage = Stage::kLayers,
                                   .rules = {FuseTracedExperts},
                                   .manner = {.backward = true, .may_leave_accelerator = true}});

}  // namespace
}  // namespace gs::lowering
