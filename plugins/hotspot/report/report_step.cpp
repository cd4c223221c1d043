#include "report/report_step.hpp"

#include <fmt/format.h>

#include "gearshift/io/files.hpp"
#include "gearshift/io/step_output.hpp"
#include "plans/dispatch_option.hpp"
#include "plans/placement_writer.hpp"
#include "plans/plan_shape.hpp"
#include "plans/summaries.hpp"
#include "report/page.hpp"
#include "report/page_data.hpp"

namespace gs::hotspot {
namespace {

// Without the option, that of a given placement's file, or else the one that `plan` writes.
const OutputFormat& ServerFormatOf(const StepCall& call) {
  if (call.Has("format")) return OutputFormat::Named(call.Text("format"));
  const std::string path = call.Text(call.Has("placement") ? "placement" : "from");
  return OutputFormat::Named(path.empty() ? "mindie" : FormatName(ReadPlacementFile(path)));
}

ComparisonOptions ComparisonOptionsOf(const StepCall& call) {
  const auto count = [&](const char* name) { return static_cast<size_t>(call.Integer(name)); };
  RequireNodesWithGroups(call);
  const OutputFormat& format = ServerFormatOf(call);
  return {.placement = call.Text("placement"),
          .from = call.Text("from"),
          .ranks = count("ranks"),
          .slots = count("slots"),
          .nodes = count("nodes"),
          .groups = count("groups"),
          .dispatch = DispatchFor(call, format.name).rule,
          .allows_duplicates = format.takes_duplicates};
}

Json ChapterResult(const Chapter& chapter) {
  Json result = {{"label", chapter.dataset.label}, {"stage", chapter.dataset.stage}};
  if (const std::optional<Comparison>& comparison = chapter.comparison) {
    result.update(AssessmentAsJson(comparison->assessment));
    result["worthwhile"] = comparison->assessment.verdict.worthwhile();
    result["lower_bound"] = comparison->lower_bound;
    result["dispatch"] = comparison->dispatch.name();
  }
  return result;
}

std::string ChapterSummary(const Chapter& chapter) {
  const std::string name = chapter.dataset.Name();
  if (!chapter.comparison) return fmt::format("{}\n  {}\n", name, chapter.advice);
  const Comparison& comparison = *chapter.comparison;
  const Assessment& assessment = comparison.assessment;
  const auto [before, after, eplb] = assessment.headline();
  return fmt::format(
      "{}\n  Imbalance {:.3f} -> {:.3f} with {} for {} ranks x {} slots, and {:.3f} by EPLB's "
      "method.\n"
      "  That is on {}, where {}.\n  {}\n",
      name, before, after, comparison.after.title, comparison.after.placement.ranks,
      comparison.after.placement.slots, eplb,
      assessment.held_out ? assessment.held_out->name + ", held out" : "all of the load",
      comparison.dispatch.InWords(), assessment.verdict.text);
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
