#include "plans/hold_out.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "gearshift/cpp/numbers.hpp"
#include "gearshift/io/files.hpp"
#include "plans/plan_shape.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kFewestTrialWindows = 4;

bool AnswersTo(const Workload& workload, const std::string& name) {
  const std::string& path = workload.input->path();
  std::error_code ignored;
  return name == workload.name || name == workload.dataset.label ||
         name == workload.dataset.stage || name == BaseName(path) ||
         std::filesystem::equivalent(name, path, ignored);
}

std::string ListNames(const std::vector<Workload>& workloads) {
  std::vector<std::string> names(workloads.size());
  std::ranges::transform(workloads, names.begin(), &Workload::name);
  return fmt::format("{}", fmt::join(names, ", "));
}

LoadSplit SplitInTime(const std::vector<Workload>& workloads, double share) {
  LoadSplit split{workloads, workloads};
  size_t all_windows = 0;
  size_t held_windows = 0;
  for (size_t i = 0; i < workloads.size(); ++i) {
    const size_t windows = workloads[i].window_count();
    Require(windows > 1, workloads[i].name, " has a single window, so no part of it can be held ",
            "out; give another INPUT, and its name to --hold-out");
    const size_t held =
        std::clamp<size_t>(std::lround(share * static_cast<double>(windows)), 1, windows - 1);
    split.planned[i].windows.end -= held;
    split.held[i].windows.begin = split.planned[i].windows.end;
    all_windows += windows;
    held_windows += held;
  }
  split.description = StrCat("the last ", held_windows, " of ", all_windows, " windows");
  return split;
}

}  // namespace

LoadSplit SplitAsAsked(const std::vector<Workload>& workloads, const std::string& hold_out) {
  LoadSplit split;
  for (const Workload& workload : workloads) {
    (AnswersTo(workload, hold_out) ? split.held : split.planned).push_back(workload);
  }
  Require(!split.planned.empty(), "--hold-out ", hold_out, " leaves nothing to plan from");
  split.description = ListNames(split.held);
  if (!split.held.empty()) return split;

  const double share = NumberFromText<double>(hold_out).value_or(-1);
  Require(share >= 0 && share < 1, "--hold-out ", hold_out,
          " is neither a share of the windows below 1, such as 0.25, nor one of the workloads: ",
          ListNames(workloads));
  return share > 0 ? SplitInTime(workloads, share) : split;
}

bool HasLoad(const Loads& loads) { return std::ranges::max(loads.weights) > 0; }

ImbalanceChange ChangeOn(const Loads& loads, const Placement& before, const Placement& after) {
  return {ScorePlacement(loads, before).mean, ScorePlacement(loads, after).mean};
}

std::optional<NamedChange> RunTrial(const Host& host, const std::vector<Workload>& workloads,
                                    const LoadShape& shape, size_t stretches, PlanRequest request,
                                    const Placement& before) {
  const auto is_short = [](const Workload& one) {
    return one.window_count() < kFewestTrialWindows;
  };
  if (std::ranges::any_of(workloads, is_short)) return std::nullopt;
  const LoadSplit split = SplitInTime(workloads, 1.0 / kFewestTrialWindows);
  const Loads earlier = GatherLoads(split.planned, shape, stretches);
  const Loads later = GatherLoads(split.held, shape);
  if (!HasLoad(earlier) || !HasLoad(later)) return std::nullopt;
  request.effort = GS_EFFORT_QUICK;
  if (!KeepsGroups(request)) request.nodes = 1;  // The plan has given that warning already.
  const Plan trial = MakePlan(host, earlier, request);
  return NamedChange{split.description, ChangeOn(later, before, trial.placement)};
}

}  // namespace gs::hotspot
