#include "report/report_step.hpp"

#include <fmt/format.h>

#include "gearshift/io/files.hpp"
#include "gearshift/io/step_output.hpp"
#include "plans/plan_shape.hpp"
#include "report/page.hpp"
#include "report/page_data.hpp"

namespace gs::hotspot {
namespace {

ComparisonOptions ComparisonOptionsOf(const StepCall& call) {
  const auto count = [&](const char* name) { return static_cast<size_t>(call.Integer(name)); };
  RequireNodesWithGroups(call);
  return {.placement = call.Text("placement"),
          .from = call.Text("from"),
          .ranks = count("ranks"),
          .slots = count("slots"),
          .nodes = count("nodes"),
          .groups = count("groups")};
}

Json ChapterResult(const Chapter& chapter) {
  Json result = {{"label", chapter.dataset.label}, {"stage", chapter.dataset.stage}};
  if (const std::optional<Comparison>& comparison = chapter.comparison) {
    result["imbalance_before"] = comparison->before.imbalance;
    result["imbalance"] = comparison->after.imbalance;
    result["lower_bound"] = comparison->lower_bound;
    result["worthwhile"] = comparison->verdict.worthwhile();
  }
  return result;
}

std::string ChapterSummary(const Chapter& chapter) {
  const std::string name = chapter.dataset.Name();
  if (!chapter.comparison) return fmt::format("{}\n  {}\n", name, chapter.advice);
  const Comparison& comparison = *chapter.comparison;
  return fmt::format(
      "{}\n  Imbalance {:.3f} -> {:.3f} with {} for {} ranks x {} slots; the bound is {:.3f}.\n"
      "  {}\n",
      name, comparison.before.imbalance, comparison.after.imbalance, comparison.after.title,
      comparison.after.placement.ranks, comparison.after.placement.slots, comparison.lower_bound,
      comparison.verdict.text);
}

}  // namespace

void ReportStep(const StepCall& call) {
  const std::string output = call.Text("output");
  const ComparisonOptions options = ComparisonOptionsOf(call);

  const Choice choice = Choice::From(call);
  const Input input(call.host(), call.Text("input"), choice, StatedIn(call));
  const std::vector<Chapter> chapters = GatherChapters(call.host(), input, choice, options);
  const std::string data = PageData(call.host(), input, chapters);
  MakeFolder(FolderOf(output));
  ReplaceFile(output, {kPageBeforeData, data, kPageAfterData});

  Json datasets = Json::array();
  std::string summary;
  for (const Chapter& chapter : chapters) {
    datasets.push_back(ChapterResult(chapter));
    summary += ChapterSummary(chapter);
  }
  SetResult(call, {{"output", output}, {"datasets", std::move(datasets)}});
  call.SetSummary(StrCat(summary, "Wrote ", output, "\n"));
}

}  // namespace gs::hotspot
