// Recognises how an export chooses its experts and weighs them.
#include <limits>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "gearshift/ops/norms/softmax.hpp"
#include "gearshift/ops/reductions/lines.hpp"
#include "gearshift/ops/types.hpp"
#include "passes/fusions/expert_patterns.hpp"

namespace gs::lowering {
namespace {

// The producer, if it is this operator and works along the last of that many axes.
template <typename Definition>
const Node* AlongRows(const Rewriter& graph, ValueId id, std::string_view op, size_t rank = 2) {
  const Node* node = graph.Producer(id, op);
  if (node == nullptr || graph.rank(node->input(0)) != rank) return nullptr;
  return ResolveAxis(DefinitionOf<Definition>(*node).axis, rank) == rank - 1 ? node : nullptr;
}

// The TopK that finds the largest of each row, and has the value as this output.
const Node* LargestOfRows(const Rewriter& graph, ValueId id, size_t output, size_t rank = 2) {
  const Node* top = AlongRows<ops::TopK>(graph, id, "TopK", rank);
  const bool matches = top != nullptr && top->outputs.size() == 2 && top->outputs[output] == id &&
                       DefinitionOf<ops::TopK>(*top).largest;
  return matches ? top : nullptr;
}

// x, if the value is x over the sums of its rows, which may be kept from being zero.
ValueId BeforeNormalizing(const Rewriter& graph, ValueId id) {
  const Node* quotient = graph.Producer(id, "Div");
  if (quotient == nullptr || !HasRowsOf(graph, quotient->input(1), {1})) return kNoValue;
  const ValueId guarded = graph.ShiftedBy(quotient->input(1), ops::Router::kLeastSum);
  const ValueId sums = BeforeViews(graph, guarded != kNoValue ? guarded : quotient->input(1));
  return SummedAlong(graph, sums, 1) == quotient->input(0) ? quotient->input(0) : kNoValue;
}

// The softmax comes before the choice or after it.
bool MatchSoftmax(const Rewriter& graph, ValueId weights, ExpertRouting& routing) {
  const Node* late = AlongRows<ops::Softmax>(graph, weights, "Softmax");
  const Node* top = LargestOfRows(graph, late != nullptr ? late->input(0) : weights, 0);
  if (top == nullptr) return false;
  const Node* source = late != nullptr ? top
                                       : AlongRows<ops::Softmax>(
                                             graph, graph.BeforeWidening(top->input(0)), "Softmax");
  if (source == nullptr) return false;
  routing.logits = source->input(0);
  routing.ids = top->outputs[ops::TopK::kPlaces];
  routing.router.normalizes |= late != nullptr;
  return true;
}

// For a mask that is true outside the groups whose two best ranks have the highest sums.
bool MatchGroups(const Rewriter& graph, ValueId mask, ValueId ranks, ops::Router& router) {
  const ValueId inside = graph.Operand(graph.Operand(mask, "Not"), "Cast");
  const ValueId spread = BeforeViews(graph, inside);
  const ValueId by_group = graph.Operand(spread, "Expand");
  const Node* marks = ScatterIntoZeros(graph, BeforeViews(graph, by_group), 1);
  if (marks == nullptr || FillOf(graph, marks->input(ops::Indexed::kUpdates)) != 1.0F) return false;
  const ValueId kept = marks->input(ops::Indexed::kIndices);
  const Node* best = LargestOfRows(graph, kept, ops::TopK::kPlaces);
  if (best == nullptr) return false;
  const ValueId pairs = SummedAlong(graph, best->input(0), 2);
  const Node* two = LargestOfRows(graph, pairs, 0, 3);
  if (two == nullptr || BeforeViews(graph, two->input(0)) != BeforeViews(graph, ranks))
    return false;

  const gs_shape grouped = graph.shape(two->input(0));
  const int64_t groups = grouped.sizes[1];
  const int64_t size = grouped.sizes[2];
  const int64_t count = graph.shape(kept).sizes[1];
  if (groups < 1 || groups > ops::Router::kMaxGroups || count < 1 ||
      !HasRowsOf(graph, pairs, {groups, 2}) || !HasRowsOf(graph, marks->outputs[0], {groups}) ||
      !HasRowsOf(graph, by_group, {groups, 1}) || !HasRowsOf(graph, spread, {groups, size}) ||
      !HasRowsOf(graph, mask, {groups * size}) || !HasRowsOf(graph, ranks, {groups * size})) {
    return false;
  }
  router.groups = static_cast<uint32_t>(groups);
  router.kept_groups = static_cast<uint32_t>(count);
  return true;
}

// True if the router can rank the experts so: by score and bias, within the best groups.
bool MatchRanks(const Rewriter& graph, ValueId ranks, ValueId scores, ExpertRouting& routing) {
  ops::Router router = routing.router;
  if (const Node* where = graph.Producer(ranks, "Where")) {
    ranks = where->input(2);
    // Older exports give the other groups a rank of 0, with which they can still win.
    if (!MatchGroups(graph, where->input(0), ranks, router) ||
        (router.kept_groups < router.groups &&
         !graph.IsScalar(where->input(1), -std::numeric_limits<double>::infinity()))) {
      return false;
    }
  }
  const int64_t experts = graph.shape(scores).sizes[1];
  if (!HasRowsOf(graph, ranks, {experts})) return false;
  for (const auto& [x, bias] : graph.Commuted(ranks, "Add")) {
    const Value& term = graph.value(bias);
    if (!term.constant || SizeFromEnd(term.shape, 1) != experts ||
        std::cmp_not_equal(ElementCount(term.shape), experts) || !HasRowsOf(graph, x, {experts}) ||
        BeforeViews(graph, x) != scores) {
      continue;
    }
    routing.choice_bias = bias;
    ranks = scores;
  }
  if (BeforeViews(graph, ranks) != scores) return false;
  routing.router = router;
  return true;
}

// The weights are scores, which the choice itself gives or which are looked up after it.
bool MatchSigmoid(const Rewriter& graph, ValueId weights, ExpertRouting& routing) {
  const Node* lookup = AlongRows<ops::GatherElements>(graph, weights, "GatherElements");
  const Node* top = lookup != nullptr ? LargestOfRows(graph, lookup->input(ops::Indexed::kIndices),
                                                      ops::TopK::kPlaces)
                                      : LargestOfRows(graph, weights, 0);
  if (top == nullptr) return false;
  const ValueId scores = (lookup != nullptr ? lookup : top)->input(0);
  routing.logits = graph.Operand(scores, "Sigmoid");
  if (routing.logits == kNoValue) return false;
  routing.ids = top->outputs[ops::TopK::kPlaces];
  routing.router.score = ops::Router::Score::kSigmoid;
  // Scores of 16 bits often tie where the kernel's would not.
  routing.needs_ids =
      IsHalf(graph.value(scores).type) || !MatchRanks(graph, top->input(0), scores, routing);
  return true;
}

}  // namespace

std::optional<ExpertRouting> MatchRouting(const Rewriter& graph, ValueId weights) {
  const ValueId applied = BeforeViews(graph, graph.BeforeWidening(BeforeViews(graph, weights)));
  if (applied == kNoValue) return std::nullopt;
  ExpertRouting routing{.precision = graph.value(applied).type};
  ValueId raw = graph.BeforeRounding(applied);
  if (const auto scaled = graph.Scaled(raw)) std::tie(raw, routing.router.scale) = *scaled;
  if (const ValueId summed = BeforeNormalizing(graph, raw); summed != kNoValue) {
    raw = summed;
    routing.router.normalizes = true;
  }
  const bool matches = MatchSoftmax(graph, raw, routing) || MatchSigmoid(graph, raw, routing);
  return matches && routing.ids != kNoValue ? std::optional(routing) : std::nullopt;
}

}  // namespace gs::lowering
