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

Json DispatchAsJson(Dispatch dispatch) {
  return {{"dispatch", dispatch.name()}, {"dispatch_nodes", dispatch.nodes}};
}

std::string DispatchInWords(Dispatch dispatch) {
  const bool may_lack_nodes = dispatch.rule == GS_DISPATCH_NEAREST && dispatch.nodes == 1;
  return StrCat("Dispatch: ", dispatch.InWords(), may_lack_nodes ? " (see --nodes).\n" : ".\n");
}

Json ImbalancesAsJson(const Imbalances& imbalances) {
  return {{"imbalance", imbalances.after},
          {"imbalance_before", imbalances.before},
          {"imbalance_eplb", imbalances.eplb}};
}

// The figures on load that was held out come first.
Table PlanTable(const PlanSummary& summary) {
  Table table({"imbalance", ">before", ">after", ">EPLB"});
  const auto add = [&](const std::string& name, const Imbalances& row) {
    table.AddRow({name, Ratio(row.before), Ratio(row.after), Ratio(row.eplb)});
  };
  if (const std::optional<HeldOut>& held = summary.assessment.held_out) {
    add(StrCat("held out: ", held->name, held->is_trial ? " (a trial)" : ""), held->imbalances);
  }
  add("on the load planned from", summary.assessment.seen);
  if (summary.workloads.size() > 1) {
    for (const auto& [name, change] : summary.workloads) {
      table.AddRow({"  " + name, Ratio(change.before), Ratio(change.after), ""});
    }
  }
  table.AddRow(
      {"  worst layer", Ratio(summary.plan.before.worst), Ratio(summary.plan.after.worst), ""});
  table.AddRow({"  lower bound", "", Ratio(summary.plan.lower_bound.mean), ""});
  return table;
}

Table ScoreTable(const ScoreSummary& summary) {
  Table table({"imbalance", ">contiguous", ">this placement"});
  table.AddRow({"mean of the layers", Ratio(summary.contiguous.mean), Ratio(summary.score.mean)});
  table.AddRow({"worst layer", Ratio(summary.contiguous.worst), Ratio(summary.score.worst)});
  if (summary.workloads.size() > 1) {
    for (const auto& [name, change] : summary.workloads) {
      table.AddRow({name, Ratio(change.before), Ratio(change.after)});
    }
  }
  return table;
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

std::string PlanInWords(const PlanSummary& summary) {
  const Plan& plan = summary.plan;
  std::string text = ShapeInWords(plan.placement, summary.experts, plan.after);
  if (plan.nodes > 1) text += StrCat(", ", plan.groups, " groups on ", plan.nodes, " nodes");
  text += summary.start.starts_with('/') ? StrCat(", from ", summary.start)
                                         : StrCat(", from the ", summary.start, " placement");

  const auto slots = static_cast<double>(plan.placement.ranks * plan.placement.slots);
  return fmt::format(
      "{}\n{}\n{}\nMoves: {:.1f} a layer ({:.0f}% of the slots), at most {}, {} in all.\n{}\n"
      "Wrote {} for {}.\n{}",
      text, DispatchInWords(summary.dispatch), PlanTable(summary).Text(), plan.mean_moves(),
      100 * plan.mean_moves() / slots, plan.most_moves(), plan.total_moves(),
      summary.assessment.verdict.text, summary.output,
      summary.format->usage(plan.placement, summary.experts),
      summary.format->needs_draft_row && !summary.has_draft_row
          ? "With multi-token prediction on, the file needs that layer: see --mtp-layer.\n"
          : "");
}

}  // namespace

Json AssessmentAsJson(const Assessment& assessment) {
  Json held_out;
  if (const std::optional<HeldOut>& held = assessment.held_out) {
    held_out = ImbalancesAsJson(held->imbalances);
    held_out["name"] = held->name;
    held_out["trial"] = held->is_trial;
  }
  Json headline = ImbalancesAsJson(assessment.headline());
  headline["held_out"] = assessment.held_out.has_value();
  Json result = ImbalancesAsJson(assessment.seen);
  result["headline"] = headline;
  result["held_out"] = held_out;
  return result;
}

void ShowPlan(const StepCall& call, const PlanSummary& summary) {
  const Plan& plan = summary.plan;
  const Assessment& assessment = summary.assessment;
  Json workloads = Json::array();
  for (const auto& [name, change] : summary.workloads) {
    workloads.push_back(
        {{"name", name}, {"imbalance", change.after}, {"imbalance_before", change.before}});
  }

  SetResult(call, AssessmentAsJson(assessment));
  SetResult(call, {{"lower_bound", plan.lower_bound.mean},
                   {"worst_imbalance", plan.after.worst},
                   {"worst_layer", plan.after.worst_layer},
                   {"worst_imbalance_before", plan.before.worst},
                   {"moved", plan.mean_moves()},
                   {"moved_total", plan.total_moves()},
                   {"moved_max", plan.most_moves()},
                   {"worthwhile", assessment.verdict.worthwhile()},
                   {"verdict", assessment.verdict.text},
                   {"workloads", workloads},
                   {"start", summary.start},
                   {"nodes", plan.nodes},
                   {"groups", plan.groups},
                   {"format", summary.format->name},
                   {"output", summary.output},
                   {"ms", summary.ms}});
  SetResult(call, ShapeAsJson(plan.placement, summary.experts));
  SetResult(call, DispatchAsJson(summary.dispatch));
  call.SetSummary(PlanInWords(summary));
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
  SetResult(call, DispatchAsJson(summary.dispatch));

  std::string text = StrCat(ShapeInWords(summary.placement, summary.experts, score), "\n",
                            DispatchInWords(summary.dispatch), "\n", ScoreTable(summary).Text(),
                            "\nThe worst is MoE layer ", score.worst_layer, ".\n");
  if (duplicates > 0) {
    text += StrCat("Slots that repeat an expert of their rank: ", duplicates, ".\n");
  }
  call.SetSummary(text);
}

void ShowOutcome(const StepCall& call, const OutcomeSummary& summary) {
  SetResult(call, {{"imbalance", summary.change.after},
                   {"imbalance_before", summary.change.before},
                   {"imbalance_by_rule", summary.by_rule.mean},
                   {"columns", summary.is_by_slot ? "slots" : "experts"},
                   {"worked", summary.verdict.worthwhile()},
                   {"verdict", summary.verdict.text}});
  SetResult(call, DispatchAsJson(summary.dispatch));

  Table table({"on the load after the change", ">imbalance"});
  table.AddRow({"the old placement, by the rule", Ratio(summary.change.before)});
  table.AddRow({"the new placement, by the rule", Ratio(summary.by_rule.mean)});
  if (summary.is_by_slot)
    table.AddRow({"the new placement, as recorded", Ratio(summary.change.after)});
  call.SetSummary(StrCat(ShapeInWords(summary.placement, summary.experts, summary.by_rule), "\n",
                         DispatchInWords(summary.dispatch), "\n", table.Text(), "\n",
                         summary.verdict.text, "\n"));
}

}  // namespace gs::hotspot
