#include "plans/steps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "gearshift/cpp/stopwatch.hpp"
#include "gearshift/io/files.hpp"
#include "plans/dispatch_option.hpp"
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

size_t StretchesOption(const StepCall& call) {
  return call.Has("stretches") ? CountOption(call, "stretches") : kEveryWindow;
}

PlanRequest RequestFromOptions(const StepCall& call, const OutputFormat& format) {
  RequireNodesWithGroups(call);
  PlanRequest request{.ranks = CountOption(call, "ranks"),
                      .slots = CountOption(call, "slots"),
                      .nodes = std::max<size_t>(CountOption(call, "nodes"), 1),
                      .groups = std::max<size_t>(CountOption(call, "groups"), 1),
                      .dispatch = DispatchFor(call, format.name).rule,
                      .allows_duplicates = format.takes_duplicates,
                      .effort = call.Text("effort") == "quick" ? GS_EFFORT_QUICK : GS_EFFORT_FULL,
                      .policy = call.Text("policy"),
                      .renumbers_ranks = call.Flag("renumber_ranks"),
                      .threads = CountOption(call, "threads")};
  if (call.Has("max_moves")) request.max_moves = CountOption(call, "max_moves");
  return request;
}

std::vector<NamedChange> ChangeByWorkload(const std::vector<Workload>& workloads,
                                          const LoadShape& shape, size_t stretches,
                                          Dispatch dispatch, const Placement& before,
                                          const Placement& after) {
  std::vector<NamedChange> changes;
  for (const Workload& workload : workloads) {
    const auto change = [&] {
      const Loads loads = GatherLoads({workload}, shape, stretches);
      return Imbalances{ScorePlacement(loads, before, dispatch).mean,
                        ScorePlacement(loads, after, dispatch).mean};
    };
    changes.push_back({workload.name, WithContext(change, workload.name)});
  }
  return changes;
}

std::optional<Holdback> HoldBackAsAsked(const StepCall& call, const LoadSplit& split,
                                        const LoadShape& shape, const Loads& planned) {
  if (!call.Has("hold_out")) return HoldBackLatest(split.planned, shape, StretchesOption(call));
  if (split.held.empty()) return std::nullopt;
  Loads held = GatherLoads(split.held, shape, StretchesOption(call));
  Require(HasLoad(held), "there is no load in ", split.description, " to hold out");
  return Holdback{split.description, planned, std::move(held), false};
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
  PlanRequest request = RequestFromOptions(call, *summary.format);
  summary.dispatch = request.DispatchOnNodes();

  const Workloads workloads(call, StatedIn(call));
  const LoadShape shape = RowsOfFormat(host, workloads.shape(), *summary.format);
  RequirePlannable(shape.layers, shape.experts, request);
  summary.experts = shape.experts;
  summary.has_draft_row = (shape.flags & GS_LOAD_HAS_DRAFT) != 0;
  Start start = FindStart(call, workloads, request);
  AlignStart(call, shape, start.placement);
  summary.start = start.origin;
  request.current = start.placement;
  request.current_is_in_use = start.origin != "contiguous";

  const LoadSplit split = call.Has("hold_out")
                              ? SplitAsAsked(workloads.all(), call.Text("hold_out"))
                              : LoadSplit{workloads.all()};
  const size_t stretches = StretchesOption(call);
  const Loads loads = GatherLoads(split.planned, shape, stretches);
  const Stopwatch watch;
  summary.plan = MakePlan(host, loads, request);
  if (summary.format->has_shared_ranks) KeepExpertZeroSingle(loads, request, summary.plan);
  summary.ms = watch.ms();
  WarnOfSmallSample(host, loads, summary.plan);

  const Placement& planned = summary.plan.placement;
  summary.workloads =
      ChangeByWorkload(split.planned, shape, stretches, summary.dispatch, start.placement, planned);
  summary.assessment = Assess(host, loads, request, start.placement, planned,
                              HoldBackAsAsked(call, split, shape, loads));
  WritePlan(host, summary, call.Text("mtp_layer") == "add" && !summary.has_draft_row);
  ShowPlan(call, summary);
}

void ScoreStep(const StepCall& call) {
  const Workloads workloads(call, StatedIn(call));
  LoadShape shape = workloads.shape();
  const PlacementFile file = ReadPlacementFile(call.Text("placement"));
  const size_t file_slots = file.placement.ranks * file.placement.slots;
  Require(shape.experts != file_slots ||
              std::cmp_equal(std::ranges::max(file.placement.experts) + 1, file_slots),
          "the load has ", file_slots, " columns, as many as ", file.path,
          " has slots. If it was recorded under that placement, "
          "use `hotspot verify`, or give --recorded-under");
  const Placement placement = FitToLoad(call.host(), file, shape, CountOption(call, "ranks"));
  if (placement.layers < shape.layers) {
    call.host().Log(GS_LOG_WARNING, file.path,
                    " has no row for multi-token prediction; leaving that layer out");
    shape = WithoutDraftRow(shape);
  }

  const Dispatch dispatch =
      DispatchFor(call, call.Has("format") ? call.Text("format") : std::string(FormatName(file)));
  const size_t stretches = StretchesOption(call);
  const Loads loads = GatherLoads(workloads.all(), shape, stretches);
  const Placement contiguous =
      ContiguousPlacement(shape.layers, shape.experts, placement.ranks, placement.slots);
  ShowScore(call,
            {placement, shape.experts, dispatch, ScorePlacement(loads, placement, dispatch),
             ScorePlacement(loads, contiguous, dispatch),
             ChangeByWorkload(workloads.all(), shape, stretches, dispatch, contiguous, placement)});
}

}  // namespace gs::hotspot
