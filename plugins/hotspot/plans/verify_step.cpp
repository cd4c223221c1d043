#include "plans/verify_step.hpp"

#include <algorithm>
#include <memory>
#include <numbers>

#include "plans/dispatch_option.hpp"
#include "plans/placement_fit.hpp"
#include "plans/summaries.hpp"
#include "plans/workloads.hpp"

namespace gs::hotspot {
namespace {

// One way to read the dump: its load, or why it cannot be read so.
struct Reading {
  std::unique_ptr<Workloads> workloads;
  std::string refusal;

  Reading(const StepCall& call, const StatedFacts& stated, size_t experts) {
    try {
      auto read = std::make_unique<Workloads>(call, stated);
      Require(read->shape().experts == experts, "it has ", read->shape().experts,
              " experts, and the placement has ", experts);
      workloads = std::move(read);
    } catch (const Error& error) {
      if (error.code() != GS_INVALID_ARGUMENT && error.code() != GS_UNSUPPORTED) throw;
      refusal = error.what();
    }
  }
};

bool IsBySlot(const Dataset& dataset) {
  return dataset.load && dataset.load->kind == GS_COLUMNS_SLOTS;
}

// The dump's columns are experts, or the slots of the placement. Its format or its width tells.
std::unique_ptr<Workloads> ReadAfterChange(const StepCall& call, const PlacementFile& file) {
  const auto experts = static_cast<size_t>(std::ranges::max(file.placement.experts)) + 1;
  StatedFacts stated = StatedIn(call);
  const std::string columns = call.Text("columns");
  if (stated.recorded_under || columns == "experts")
    return std::make_unique<Workloads>(call, stated);

  Reading as_it_is(call, stated, experts);
  const Dataset* dataset = as_it_is.workloads ? &as_it_is.workloads->all()[0].dataset : nullptr;
  if (dataset != nullptr && dataset->placement && IsBySlot(*dataset))
    return std::move(as_it_is.workloads);
  stated.recorded_under = file.path;
  if (columns == "slots") return std::make_unique<Workloads>(call, stated);

  Reading by_slot(call, stated, experts);
  if (!by_slot.workloads) {
    Require(dataset != nullptr, call.Text("input"), " fits ", file.path,
            " in neither way.\n  As it is: ", as_it_is.refusal, "\n  By slot: ", by_slot.refusal);
    return std::move(as_it_is.workloads);
  }
  Require(dataset == nullptr || IsBySlot(*dataset), call.Text("input"), ": its ", experts,
          " columns may be experts or slots; give --columns experts or --columns slots");
  return std::move(by_slot.workloads);
}

// Whatever shares the replicas really got.
double RecordedImbalance(const Workload& workload, LoadShape shape, const Placement& placement) {
  const std::optional<Placement> in_force = workload.dataset.PlacementInForce();
  Require(in_force && std::ranges::search(in_force->experts, placement.experts).begin() ==
                          in_force->experts.begin(),
          workload.name, " was recorded under another placement than that of --placement");
  shape.experts = placement.ranks * placement.slots;
  const Placement slot_by_slot =
      ContiguousPlacement(shape.layers, shape.experts, placement.ranks, placement.slots);
  return ScorePlacement(GatherSlotLoads(workload, shape), slot_by_slot).mean;
}

}  // namespace

void VerifyStep(const StepCall& call) {
  const PlacementFile file = ReadPlacementFile(call.Text("placement"));
  const std::unique_ptr<Workloads> workloads = ReadAfterChange(call, file);
  LoadShape shape = workloads->shape();
  const Placement placement =
      FitToLoad(call.host(), file, shape, static_cast<size_t>(call.Integer("ranks")));
  if (placement.layers < shape.layers) shape = WithoutDraftRow(shape);
  const Placement before =
      call.Has("from")
          ? ReadPlacementFor(call.host(), call.Text("from"), shape, placement.ranks)
          : ContiguousPlacement(shape.layers, shape.experts, placement.ranks, placement.slots);

  const Loads loads = GatherLoads(workloads->all(), shape);
  OutcomeSummary summary{.placement = placement,
                         .experts = shape.experts,
                         .dispatch = DispatchFor(call, FormatName(file))};
  summary.by_rule = ScorePlacement(loads, placement, summary.dispatch);
  summary.change = {ScorePlacement(loads, before, summary.dispatch).mean, summary.by_rule.mean};
  const Workload& workload = workloads->all()[0];
  summary.is_by_slot = IsBySlot(workload.dataset);
  if (summary.is_by_slot) summary.change.after = RecordedImbalance(workload, shape, placement);
  summary.verdict =
      JudgeOutcome(summary.change, std::numbers::sqrt2 * Chance::Of(loads, placement.ranks).error);
  ShowOutcome(call, summary);
}

}  // namespace gs::hotspot
