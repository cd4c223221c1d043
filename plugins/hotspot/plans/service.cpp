#include "plans/service.hpp"

#include <algorithm>

#include "gearshift/planner.h"
#include "plans/assessment.hpp"
#include "plans/placement_fit.hpp"
#include "plans/planner.hpp"

namespace gs::hotspot {
namespace {

// Multiplies as doubles, which cannot wrap around.
void RequireCopyable(const char* what, size_t a, size_t b, size_t c, size_t limit) {
  const double cells = static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
  Require(cells >= 1 && cells <= static_cast<double>(limit), what, " has ", a, " x ", b, " x ", c,
          " cells; it may have 1 to ", limit);
}

Loads CopyLoads(const gs_expert_loads* view) {
  RequireStruct(view);
  RequireCopyable("the load", view->load_count, view->layer_count, view->expert_count,
                  kMostLoadValues);
  const size_t cells = view->load_count * view->layer_count * view->expert_count;
  Loads loads{view->layer_count, view->expert_count, {view->values, view->values + cells}};
  if (view->weights != nullptr)
    loads.weights.assign(view->weights, view->weights + view->load_count);
  return loads;
}

Placement CopyPlacement(const gs_placement* view) {
  RequireStruct(view);
  RequireCopyable("the placement", view->layer_count, view->rank_count, view->slots_per_rank,
                  GS_MAX_LOAD_CELLS);
  return Placement::From(*view);
}

PlanRequest CopyRequest(const gs_plan_request& view) {
  PlanRequest request{.ranks = view.rank_count,
                      .slots = view.slots_per_rank,
                      .nodes = std::max<size_t>(view.node_count, 1),
                      .groups = std::max<size_t>(view.group_count, 1),
                      .current_is_in_use = view.current != nullptr,
                      .dispatch = view.dispatch,
                      .effort = view.effort,
                      .threads = view.thread_count};
  Require(view.effort == GS_EFFORT_QUICK || view.effort == GS_EFFORT_FULL, "there is no effort ",
          view.effort);
  Require(view.dispatch >= GS_DISPATCH_EVEN && view.dispatch <= GS_DISPATCH_NEAREST,
          "there is no dispatch rule ", view.dispatch);
  if (view.current != nullptr) request.current = CopyPlacement(view.current);
  if (view.has_move_budget != 0) request.max_moves = view.max_moves;
  if (view.policy != nullptr) request.policy = view.policy;
  return request;
}

gs_plan_outcome OutcomeOf(const Plan& plan, const Assessment& assessment) {
  const Imbalances held_out = assessment.held_out ? assessment.headline() : Imbalances{0, 0};
  return {.imbalance = plan.after.mean,
          .imbalance_before = plan.before.mean,
          .lower_bound = plan.lower_bound.mean,
          .moves = plan.total_moves(),
          .most_moves_in_a_layer = plan.most_moves(),
          .worthwhile = assessment.verdict.worthwhile(),
          .verdict = assessment.verdict.kind,
          .has_held_out = assessment.held_out.has_value(),
          .held_out_imbalance = held_out.after,
          .held_out_imbalance_before = held_out.before};
}

gs_status* ServePlan(void* self, const gs_plan_request* view, int32_t* out_experts,
                     gs_plan_outcome* out_outcome) {
  return Guard([&] {
    const Host host = Host::FromSelf(self);
    const gs_plan_request known = ReadStruct(view);
    if (out_outcome != nullptr) RequireStruct(out_outcome);
    Loads loads = CopyLoads(known.loads);
    const PlanRequest request = CopyRequest(known);
    const bool are_windows = known.loads_are_windows != 0;
    loads.may_be_counts = are_windows;
    RequireSound(loads);
    if (are_windows && loads.weights.empty()) loads.WeighByTotals(0);

    const Plan plan = MakePlan(host, loads, request);
    if (out_outcome != nullptr) {
      const Assessment assessment =
          Assess(host, loads, request, StartOf(loads, request), plan.placement,
                 are_windows ? HoldBackLatest(loads) : std::nullopt);
      WriteStruct(OutcomeOf(plan, assessment), out_outcome);
    }
    std::ranges::copy(plan.placement.experts, out_experts);
  });
}

gs_status* ServeScore(void*, const gs_expert_loads* loads_view, const gs_placement* placement_view,
                      gs_placement_score* out_score, double* out_rank_loads) {
  return Guard([&] {
    RequireStruct(out_score);
    const Loads loads = CopyLoads(loads_view);
    const Placement placement = CopyPlacement(placement_view);
    const Score score = ScorePlacement(loads, placement);
    if (out_rank_loads != nullptr) std::ranges::copy(LoadPerRank(loads, placement), out_rank_loads);
    WriteStruct({sizeof(gs_placement_score), score.mean, score.worst, score.worst_layer},
                out_score);
  });
}

gs_status* ServePlacementFile(void* self, const char* path, const gs_load_shape* model,
                              gs_placement_sink sink) {
  return Guard([&] {
    const LoadShape shape = LoadShape::From(ReadStruct(model));
    const Placement placement = ReadPlacementFor(Host::FromSelf(self), path, shape, shape.ranks);
    const gs_placement view = placement.view();
    Check(sink.take(sink.context, &view));
  });
}

}  // namespace

gs_offer OfferPlanner(const char* name) {
  static constexpr gs_planner kTable{sizeof(gs_planner), ServePlan, ServeScore, ServePlacementFile};
  return {name, GS_PLANNER_ID, &kTable};
}

}  // namespace gs::hotspot
