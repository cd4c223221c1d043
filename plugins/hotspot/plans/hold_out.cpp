#include "plans/hold_out.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "gearshift/cpp/numbers.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

constexpr double kTrialShare = 0.25;

size_t CountHeld(size_t windows, double share) {
  return std::clamp<size_t>(std::lround(share * static_cast<double>(windows)), 1, windows - 1);
}

std::string NameLatest(size_t held, size_t windows) {
  return StrCat("the last ", held, " of ", windows, " windows");
}

std::optional<Holdback> IfLoaded(Holdback holdback) {
  if (!HasLoad(holdback.earlier) || !HasLoad(holdback.later)) return std::nullopt;
  return holdback;
}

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
    const size_t held = CountHeld(windows, share);
    split.planned[i].windows.end -= held;
    split.held[i].windows.begin = split.planned[i].windows.end;
    all_windows += windows;
    held_windows += held;
  }
  split.description = NameLatest(held_windows, all_windows);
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

std::optional<Holdback> HoldBackLatest(const std::vector<Workload>& workloads,
                                       const LoadShape& shape, size_t stretches) {
  const auto is_single = [](const Workload& one) { return one.window_count() == 1; };
  if (std::ranges::any_of(workloads, is_single)) return std::nullopt;
  const LoadSplit split = SplitInTime(workloads, kTrialShare);
  return IfLoaded({split.description, GatherLoads(split.planned, shape, stretches),
                   GatherLoads(split.held, shape, stretches)});
}

std::optional<Holdback> HoldBackLatest(const Loads& windows) {
  const size_t count = windows.count();
  if (count == 1) return std::nullopt;
  const auto part = [&](size_t first, size_t length) {
    const size_t cells = windows.layers * windows.experts;
    const std::span values = std::span(windows.values).subspan(first * cells, length * cells);
    const std::span weights = std::span(windows.weights).subspan(first, length);
    return Loads{windows.layers,
                 windows.experts,
                 {values.begin(), values.end()},
                 {weights.begin(), weights.end()}};
  };
  const size_t held = CountHeld(count, kTrialShare);
  return IfLoaded({NameLatest(held, count), part(0, count - held), part(count - held, held)});
}

bool HasLoad(const Loads& loads) {
  const size_t cells = loads.layers * loads.experts;
  for (size_t load = 0; load < loads.count(); ++load) {
    const std::span values = std::span(loads.values).subspan(load * cells, cells);
    if (loads.weights[load] > 0 && std::ranges::max(values) > 0) return true;
  }
  return false;
}

}  // namespace gs::hotspot
