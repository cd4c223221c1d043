#include "plans/steps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gearshift/cpp/stopwatch.hpp"
#include "gearshift/io/files.hpp"
#include "plans/expert_zero.hpp"
#include "plans/hold_out.hpp"
#include "plans/output_path.hpp"
#include "plans/placement_fit.hpp"
#include "plans/plan_shape.hpp"
#include "plans/start.hpp"
#include "plans/summaries.hpp"

namespace gs::hotspot {
namespace {

// The manifest allows no negative count. An absent one is 0.
size_t CountOption(const StepCall& call, const char* option) {
  return static_cast<size_t>(call.Integer(option));
}

PlanRequest RequestFromOptions(const StepCall& call) {
  RequireNodesWithGroups(call);
  PlanRequest request{.ranks = CountOption(call, "ranks"),
                      .slots = CountOption(call, "slots"),
                      .nodes = std::max<size_t>(CountOption(call, "nodes"), 1),
                      .groups = std::max<size_t>(CountOption(call, "groups"), 1),
                      .effort = call.Text("effort") == "quick" ? GS_EFFORT_QUICK : GS_EFFORT_FULL,
                      .policy = call.Text("policy"),
                      .renumbers_ranks = call.Flag("renumber_ranks"),
                      .threads = CountOption(call, "threads")};
  if (call.Has("max_moves")) request.max_moves = CountOption(call, "max_moves");
  return request;
}

// Each on its own summed load.
std::vector<NamedChange> ChangeByWorkload(const std::vector<Workload>& workloads,
                                          const LoadShape& shape, const Placement& before,
                                          const Placement& after) {
  std::vector<NamedChange> changes;
  for (const Workload& workload : workloads) {
    const auto change = [&] { return ChangeOn(GatherLoads({workload}, shape), before, after); };
    changes.push_back({workload.name, WithContext(change, workload.name)});
  }
  return changes;
}

// A count of n varies by about its square root. Values that are not whole are no counts.
void WarnOfSmallSample(const Host& host, const Loads& loads, const Plan& plan) {
  constexpr double kFewestCountsPerRank = 100;
  const double per_rank = std::reduce(loads.values.begin(), loads.values.end()) /
                          static_cast<double>(plan.after.loaded_layers * plan.placement.ranks);
  const auto is_whole = [](double value) { return value == std::floor(value); };
  if (per_rank >= kFewestCountsPerRank || !std::ranges::all_of(loads.values, is_whole)) return;
  host.Log(GS_LOG_WARNING, "the sample is small: chance alone changes a rank's load by about ",
           std::lround(100 / std::sqrt(per_rank)), "%, so the plan partly fits noise");
}

LoadShape RowsOfFormat(const Host& host, const LoadShape& shape, const OutputFormat& format) {
  LoadShape rows = format.has_draft_row ? shape : WithoutDraftRow(shape);
  if (rows.layers < shape.layers) {
    host.Log(GS_LOG_WARNING, "the ", format.name,
             " format has no row for multi-token prediction; leaving that layer out");
  }
  return rows;
}

void RequireFormatAllowsOptions(const StepCall& call, const OutputFormat& format) {
  Require(format.has_shared_ranks || call.Integer("shared_ranks") == 0, "the ", format.name,
          " format has no shared-expert ranks; leave out --shared-ranks");
  Require(format.has_draft_row || call.Text("mtp_layer") != "add", "the ", format.name,
          " format has no row for multi-token prediction; leave out --mtp-layer add");
}

// Leaves in the summary what the file has.
void WritePlan(const Host& host, PlanSummary& summary, bool adds_draft_row) {
  Placement& planned = summary.plan.placement;
  for (const std::string& caveat : summary.format->Caveats(planned, summary.output)) {
    host.Log(GS_LOG_WARNING, caveat);
  }
  if (!summary.format->has_shared_ranks) planned.shared_ranks = 0;
  const Placement placement = adds_draft_row ? WithDraftRow(planned, summary.experts) : planned;
  summary.has_draft_row |= adds_draft_row;
  host.ThrowIfCancelled();
  MakeFolder(FolderOf(summary.output));
  ReplaceFile(summary.output, {summary.format->text(placement, summary.experts)});
}

}  // namespace

void PlanStep(const StepCall& call) {
  const Host host = call.host();
  PlanSummary summary{.format = &OutputFormat::Named(call.Text("format")),
                      .output = call.Text("output")};
  RequireHarmlessOutput(summary.output, call.Texts("input"));
  RequireFormatAllowsOptions(call, *summary.format);
  PlanRequest request = RequestFromOptions(call);

  const Workloads workloads(call);
  const LoadShape shape = RowsOfFormat(host, workloads.shape(), *summary.format);
  RequirePlannable(shape.layers, shape.experts, request);
  summary.experts = shape.experts;
  summary.has_draft_row = (shape.flags & GS_LOAD_HAS_DRAFT) != 0;
  Start start = FindStart(call, workloads, request);
  AlignStart(call, shape, start.placement);
  summary.start = start.origin;
  request.current = start.placement;

  const LoadSplit split = call.Has("hold_out")
                              ? SplitAsAsked(workloads.all(), call.Text("hold_out"))
                              : LoadSplit{workloads.all()};
  const size_t stretches = CountOption(call, "stretches");
  const Loads loads = GatherLoads(split.planned, shape, stretches);
  const Stopwatch watch;
  summary.plan = MakePlan(host, loads, request);
  if (summary.format->has_shared_ranks) KeepExpertZeroSingle(loads, request, summary.plan);
  summary.ms = watch.ms();
  WarnOfSmallSample(host, loads, summary.plan);

  const Placement& planned = summary.plan.placement;
  summary.workloads = ChangeByWorkload(split.planned, shape, start.placement, planned);
  if (!call.Has("hold_out")) {
    summary.held_out = RunTrial(host, split.planned, shape, stretches, request, start.placement);
    summary.is_trial = true;
  } else if (!split.held.empty()) {
    const Loads held = GatherLoads(split.held, shape);
    Require(HasLoad(held), "there is no load in ", split.description, " to hold out");
    summary.held_out = {split.description, ChangeOn(held, start.placement, planned)};
  }
  WritePlan(host, summary, call.Text("mtp_layer") == "add" && !summary.has_draft_row);
  ShowPlan(call, summary);
}

void ScoreStep(const StepCall& call) {
  const Workloads workloads(call);
  LoadShape shape = workloads.shape();
  const PlacementFile file = ReadPlacementFile(call.Text("placement"));
  const Placement placement = FitToLoad(call.host(), file, shape, CountOption(call, "ranks"));
  if (placement.layers < shape.layers) {
    call.host().Log(GS_LOG_WARNING, file.path,
                    " has no row for multi-token prediction; leaving that layer out");
    shape = WithoutDraftRow(shape);
  }

  const Loads loads = GatherLoads(workloads.all(), shape, CountOption(call, "stretches"));
  const Placement contiguous =
      ContiguousPlacement(shape.layers, shape.experts, placement.ranks, placement.slots);
  ShowScore(call, {placement, shape.experts, ScorePlacement(loads, placement),
                   ScorePlacement(loads, contiguous),
                   ChangeByWorkload(workloads.all(), shape, contiguous, placement)});
}

}  // namespace gs::hotspot
