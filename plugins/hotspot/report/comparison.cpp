#include "report/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "gearshift/io/files.hpp"
#include "plans/assessment.hpp"
#include "plans/placement_fit.hpp"
#include "plans/planner.hpp"
#include "policies/measures.hpp"

namespace gs::hotspot {
namespace {

using Side = Comparison::Side;

// The curve's limits on moves, in percent of a layer's slots. Most of the gain comes early.
constexpr std::array<size_t, 7> kCurvePercents = {1, 2, 4, 7, 10, 20, 40};

// Imbalances that differ by less are printed alike.
constexpr double kVisibleDifference = 0.0005;

Workload WholeOf(const Input& input, const Dataset& dataset) {
  return {&input, dataset, dataset.Name(), {0, dataset.windows}};
}

// Plans are made from `planned` and scored on `scored`. The first point is the start itself, and
// the last the plan without a limit. The curve gets there once more moves would show no gain.
std::vector<Comparison::CurvePoint> TraceCurve(const Host& host, const Loads& planned,
                                               const Loads& scored, PlanRequest request,
                                               const Plan& unlimited, double unlimited_imbalance) {
  const auto score = [&](const Placement& placement) {
    return ScorePlacement(scored, placement, request.DispatchOnNodes()).mean;
  };
  std::vector<Comparison::CurvePoint> curve = {{std::nullopt, 0, score(StartOf(planned, request))}};
  for (const size_t percent : kCurvePercents) {
    const size_t limit = (request.ranks * request.slots * percent + 99) / 100;
    if (limit == request.max_moves) continue;
    if (limit >= unlimited.most_moves()) break;
    request.max_moves = limit;
    try {
      const Plan plan = MakePlan(host, planned, request);
      curve.push_back({limit, plan.mean_moves(), score(plan.placement)});
      if (curve.back().imbalance < unlimited_imbalance + kVisibleDifference) break;
    } catch (const Error& error) {
      // So few moves cannot mend a start that breaks the planner's rules.
      if (!IsRefusal(error)) throw;
    }
  }
  if (unlimited.mean_moves() > curve.back().moves) {
    curve.push_back({std::nullopt, unlimited.mean_moves(), unlimited_imbalance});
  }
  return curve;
}

double MeanMovesBetween(const Placement& from, const Placement& to) {
  size_t moves = 0;
  for (size_t layer = 0; layer < to.layers; ++layer) {
    moves += CountMoves(from.Layer(layer), to.Layer(layer), to.ranks);
  }
  return static_cast<double>(moves) / static_cast<double>(to.layers);
}

// The shape comes from the options, or else from `model`, or else is the least that holds the load.
PlanRequest QuickRequest(const ComparisonOptions& options, const LoadShape& load,
                         const Placement* model) {
  PlanRequest request;
  const size_t own_ranks = model != nullptr ? model->ranks : load.ranks;
  request.ranks = options.ranks > 0 ? options.ranks : own_ranks;
  Require(request.ranks > 0, "the load does not tell its ranks; give --ranks");
  request.slots = options.slots;
  if (request.slots == 0) {
    request.slots = model != nullptr && model->ranks == request.ranks
                        ? model->slots
                        : (load.experts + request.ranks - 1) / request.ranks;
  }
  request.nodes = std::max<size_t>(options.nodes, 1);
  request.groups = std::max<size_t>(options.groups, 1);
  request.dispatch = options.dispatch;
  request.allows_duplicates = options.allows_duplicates;
  request.effort = GS_EFFORT_QUICK;
  return request;
}

bool HasShapeOf(const Placement& placement, const PlanRequest& request) {
  return placement.ranks == request.ranks && placement.slots == request.slots;
}

void NoteShapes(const PlanRequest& request, const Plan& plan, Comparison& comparison) {
  if (!HasShapeOf(comparison.before.placement, request)) {
    comparison.notes.push_back(fmt::format(
        "The shape changes, so moves count from what a server with {} ranks of {} slots starts "
        "with: the experts in order, at an imbalance of {:.3f}.",
        request.ranks, request.slots, plan.before.mean));
  }
  if (comparison.before.placement.ranks != request.ranks) {
    comparison.notes.emplace_back(
        "Before and after have different numbers of ranks. Each imbalance, and so the gain, is "
        "relative to that side's own mean rank.");
  }
  if (comparison.after.score.mean < comparison.lower_bound - kVisibleDifference) {
    comparison.notes.emplace_back(
        "The placement is below the lower bound, which holds only for plans that have no expert "
        "twice on a rank and, with --groups, keep each group on one node.");
  }
}

void NoteUnequalShares(double recorded, Comparison& comparison) {
  if (std::abs(recorded - comparison.before.score.mean) <= kVisibleDifference) return;
  comparison.notes.push_back(
      fmt::format("In the recording, whose imbalance is {:.3f}, replicas got other shares than the "
                  "dispatch rule gives "
                  "them before and after. Compare with nothing to see the recording.",
                  recorded));
}

}  // namespace

Score RecordedScore(const Input& input, const Dataset& dataset) {
  LoadShape shape = dataset.load.value_or(LoadShape{});
  shape.experts = shape.columns;
  return ScorePlacement(
      GatherSlotLoads(WholeOf(input, dataset), shape),
      ContiguousPlacement(shape.layers, shape.columns, shape.ranks, shape.columns / shape.ranks));
}

std::optional<Comparison> CompareOn(const Host& host, const Input& input, const Dataset& dataset,
                                    const ComparisonOptions& options) {
  LoadShape shape = dataset.load.value_or(LoadShape{});
  shape.experts = dataset.info.experts;
  shape.ranks = dataset.info.ranks;
  shape.numbering = dataset.info.numbering;
  const std::optional<Placement> in_force = dataset.PlacementInForce();
  if (!options.asks_for_one() && !(dataset.CanPlan() && shape.ranks > 0)) return std::nullopt;

  const std::vector whole{WholeOf(input, dataset)};
  input.ExpertLoad(dataset, {0, 1});  // It says why, if nothing can be planned.
  const Loads loads = GatherLoads(whole, shape);
  const Dispatch dispatch{options.dispatch, std::max<size_t>(options.nodes, 1)};
  const auto side = [&](std::string title, const Placement& placement) {
    return Side{std::move(title), placement, ScorePlacement(loads, placement, dispatch)};
  };
  const auto read = [&](const std::string& path, size_t ranks) -> std::optional<Side> {
    if (path.empty()) return std::nullopt;
    return side(BaseName(path), ReadPlacementFor(host, path, shape, ranks));
  };
  const std::optional<Side> given = read(options.placement, options.ranks);
  std::optional<Side> current = read(options.from, options.ranks);
  // The planner knows only routed experts, so a placement with the shared one is no start.
  if (!current && in_force && std::cmp_less(std::ranges::max(in_force->experts), loads.experts)) {
    current = side("the placement in force", *in_force);
  }

  const std::optional<Side>& model = given ? given : current;
  PlanRequest request = QuickRequest(options, shape, model ? &model->placement : nullptr);
  if (given) {
    Require(HasShapeOf(given->placement, request), options.placement, " has ",
            given->placement.ranks, " ranks x ", given->placement.slots,
            " slots, but the options say ", request.ranks, " x ", request.slots);
  }
  if (current && HasShapeOf(current->placement, request)) {
    request.current = current->placement;
    request.current_is_in_use = !options.from.empty() || dataset.placement.has_value();
  }
  const Plan plan = MakePlan(host, loads, request);
  request.groups = plan.groups;  // If the nodes do not divide them, one warning is enough.
  const Placement start = StartOf(loads, request);

  Comparison comparison;
  comparison.before = current.value_or(Side{"experts in order", start, plan.before});
  comparison.after = given.value_or(Side{"a quick plan", plan.placement, plan.after});
  comparison.moves = MeanMovesBetween(start, comparison.after.placement);
  comparison.lower_bound = plan.lower_bound.mean;
  comparison.dispatch = dispatch;
  // Nothing tells which load a given placement was made from.
  const std::optional<Holdback> holdback = given ? std::nullopt : HoldBackLatest(whole, shape);
  comparison.assessment = Assess(host, loads, request, comparison.before.placement,
                                 comparison.after.placement, holdback);
  comparison.curve = holdback ? TraceCurve(host, holdback->earlier, holdback->later, request, plan,
                                           comparison.assessment.headline().after)
                              : TraceCurve(host, loads, loads, request, plan, plan.after.mean);

  NoteShapes(request, plan, comparison);
  if (in_force && !current) {
    comparison.notes.emplace_back(
        "The placement in force has the shared expert among the routed ones, which a plan cannot "
        "have. Compare with nothing to see it.");
  } else if (shape.kind == GS_COLUMNS_SLOTS && options.from.empty()) {
    NoteUnequalShares(RecordedScore(input, dataset).mean, comparison);
  }
  return comparison;
}

}  // namespace gs::hotspot
