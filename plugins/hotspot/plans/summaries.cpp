#include "plans/summaries.hpp"

#include <fmt/format.h>

#include <set>

#include "gearshift/io/step_output.hpp"

namespace gs::hotspot {
namespace {

std::string Ratio(double imbalance) { return fmt::format("{:.4f}", imbalance); }

std::string ShapeInWords(const Placement& placement, size_t experts, const Score& score) {
  const size_t idle = placement.layers - score.loaded_layers;
  return StrCat(placement.layers, placement.layers == 1 ? " MoE layer" : " MoE layers",
                idle > 0 ? StrCat(" (", idle, " without load)") : "", " of ", experts,
                " experts on ", placement.ranks, " ranks x ", placement.slots, " slots");
}

Json ShapeAsJson(const Placement& placement, size_t experts) {
  return {{"layers", placement.layers},
          {"experts", experts},
          {"ranks", placement.ranks},
          {"slots", placement.slots},
          {"shared_ranks", placement.shared_ranks}};
}

// A column for each placement, and a row for each figure.
Table Comparison(const std::string& old_name, const Score& old_score, const std::string& new_name,
                 const Score& new_score, const std::vector<NamedChange>& workloads) {
  Table table({"imbalance", ">" + old_name, ">" + new_name});
  table.AddRow({"mean of the layers", Ratio(old_score.mean), Ratio(new_score.mean)});
  table.AddRow({"worst layer", Ratio(old_score.worst), Ratio(new_score.worst)});
  if (workloads.size() > 1) {
    for (const auto& [name, change] : workloads) {
      table.AddRow({name, Ratio(change.before), Ratio(change.after)});
    }
  }
  return table;
}

Json ChangeAsJson(const NamedChange& named) {
  return {{"name", named.name},
          {"imbalance", named.change.after},
          {"imbalance_before", named.change.before}};
}

// Slots that repeat an expert of their rank.
size_t CountDuplicates(const Placement& placement) {
  size_t duplicates = 0;
  for (size_t first = 0; first < placement.experts.size(); first += placement.slots) {
    const std::span rank = std::span(placement.experts).subspan(first, placement.slots);
    duplicates += rank.size() - std::set(rank.begin(), rank.end()).size();
  }
  return duplicates;
}

std::string PlanInWords(const PlanSummary& summary, const Verdict& verdict) {
  const Plan& plan = summary.plan;
  std::string text = ShapeInWords(plan.placement, summary.experts, plan.after);
  if (plan.nodes > 1) text += StrCat(", ", plan.groups, " groups on ", plan.nodes, " nodes");
  text += summary.start.starts_with('/') ? StrCat(", from ", summary.start)
                                         : StrCat(", from the ", summary.start, " placement");

  Table table = Comparison("before", plan.before, "after", plan.after, summary.workloads);
  if (const std::optional<NamedChange>& held = summary.held_out) {
    table.AddRow({StrCat(summary.is_trial ? "a trial plan, on " : "held out: ", held->name),
                  Ratio(held->change.before), Ratio(held->change.after)});
  }
  table.AddRow({"lower bound", "", Ratio(plan.lower_bound.mean)});

  const auto slots = static_cast<double>(plan.placement.ranks * plan.placement.slots);
  return fmt::format(
      "{}\n\n{}\nMoves: {:.1f} a layer ({:.0f}% of the slots), at most {}, {} in all.\n{}\n"
      "Wrote {} for {}.\n{}",
      text, table.Text(), plan.mean_moves(), 100 * plan.mean_moves() / slots, plan.most_moves(),
      plan.total_moves(), verdict.text, summary.output,
      summary.format->usage(plan.placement, summary.experts),
      summary.format->needs_draft_row && !summary.has_draft_row
          ? "With multi-token prediction on, the file needs that layer: see --mtp-layer.\n"
          : "");
}

}  // namespace

void ShowPlan(const StepCall& call, const PlanSummary& summary) {
  const Plan& plan = summary.plan;
  std::optional<ImbalanceChange> held_change;
  Json held_out;
  if (summary.held_out) {
    held_change = summary.held_out->change;
    held_out = ChangeAsJson(*summary.held_out);
    held_out["trial"] = summary.is_trial;
  }
  const Verdict verdict = Judge({plan.before.mean, plan.after.mean}, held_change);
  Json workloads = Json::array();
  for (const NamedChange& workload : summary.workloads) workloads.push_back(ChangeAsJson(workload));

  SetResult(call, {{"imbalance", plan.after.mean},
                   {"imbalance_before", plan.before.mean},
                   {"lower_bound", plan.lower_bound.mean},
                   {"worst_imbalance", plan.after.worst},
                   {"worst_layer", plan.after.worst_layer},
                   {"worst_imbalance_before", plan.before.worst},
                   {"moved", plan.mean_moves()},
                   {"moved_total", plan.total_moves()},
                   {"moved_max", plan.most_moves()},
                   {"worthwhile", verdict.worthwhile},
                   {"verdict", verdict.text},
                   {"held_out", held_out},
                   {"workloads", workloads},
                   {"start", summary.start},
                   {"nodes", plan.nodes},
                   {"groups", plan.groups},
                   {"format", summary.format->name},
                   {"output", summary.output},
                   {"ms", summary.ms}});
  SetResult(call, ShapeAsJson(plan.placement, summary.experts));
  call.SetSummary(PlanInWords(summary, verdict));
}

void ShowScore(const StepCall& call, const ScoreSummary& summary) {
  const Score& score = summary.score;
  const size_t duplicates = CountDuplicates(summary.placement);
  Json layers = Json::array();
  for (const std::optional<double>& layer : score.layers) {
    layers.push_back(layer ? Json(*layer) : Json());
  }
  Json workloads = Json::array();
  for (const auto& [name, change] : summary.workloads) {
    workloads.push_back({{"name", name}, {"imbalance", change.after}});
  }
  SetResult(call, {{"imbalance", score.mean},
                   {"imbalance_contiguous", summary.contiguous.mean},
                   {"worst_imbalance", score.worst},
                   {"worst_layer", score.worst_layer},
                   {"duplicates", duplicates},
                   {"imbalance_by_layer", layers},
                   {"workloads", workloads}});
  SetResult(call, ShapeAsJson(summary.placement, summary.experts));

  const Table table =
      Comparison("contiguous", summary.contiguous, "this placement", score, summary.workloads);
  std::string text = StrCat(ShapeInWords(summary.placement, summary.experts, score), "\n\n",
                            table.Text(), "\nThe worst is MoE layer ", score.worst_layer, ".\n");
  if (duplicates > 0) {
    text += StrCat("Slots that repeat an expert of their rank: ", duplicates, ".\n");
  }
  call.SetSummary(text);
}

}  // namespace gs::hotspot
