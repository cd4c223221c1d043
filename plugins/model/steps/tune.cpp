// model.tune: chooses the gears that save the most measured time on some traffic.
#include <fmt/core.h>

#include "gearshift/io/files.hpp"
#include "steps/byte_size.hpp"
#include "steps/graph_options.hpp"
#include "steps/own_file.hpp"
#include "steps/report.hpp"
#include "steps/steps.hpp"
#include "tuning/shape_list.hpp"
#include "tuning/survey.hpp"

namespace gs::model {
namespace {

constexpr std::string_view kTunedOptionsMark = "# gearshift model tune";
constexpr size_t kDefaultGears = 8;
constexpr size_t kMostGears = 100;
constexpr size_t kDefaultCandidates = 32;
constexpr double kSavingWorthHaving = 0.02;

Traffic TrafficToTuneFor(const StepCall& call, const OpenAxes& axes) {
  Require(!axes.empty(), "the model's input shapes are all fixed, so it needs no gears");
  Traffic traffic;
  for (const std::string& path : call.Texts("shapes")) {
    ReadShapeList(path, axes, traffic, [&](const std::string& warning) {
      call.host().Log(GS_LOG_WARNING, warning, "; it is ignored");
    });
  }
  for (const std::string& text : call.Texts("shape")) {
    WithContext([&] { ReadShapeText(text, axes, traffic); }, "--shape ", text);
  }
  Require(traffic.requests() > 0, "there are no requests to tune for; give --shapes FILE, as ",
          "--record-shapes writes it, or a --shape");
  return traffic;
}

// A memory budget alone is the only limit.
GearLimits LimitsOf(const StepCall& call) {
  GearLimits limits{.count = kDefaultGears};
  if (call.Has("memory_budget")) limits = {kMostGears, BytesOption(call, "memory_budget")};
  if (call.Has("max_gears")) limits.count = call.Integer("max_gears");
  return limits;
}

Json TuningJson(const OpenAxes& axes, const Traffic& traffic, const Survey& survey,
                GearLimits limits) {
  std::vector<GearOffer> offers;
  offers.reserve(survey.trials.size());
  for (const Trial& trial : survey.trials) {
    offers.push_back(
        {traffic.Share(trial.sizes) * trial.saving_ms, trial.workspace_bytes, trial.own_bytes});
  }
  const std::vector<size_t> chosen = ChooseGears(offers, limits);

  Json candidates = Json::array();
  for (const Trial& trial : survey.trials) {
    candidates.push_back({{"shape", axes.Text(trial.sizes)},
                          {"count", traffic.at(trial.sizes).count},
                          {"share", traffic.Share(trial.sizes)},
                          {"repeat_rate", traffic.RepeatRate(trial.sizes)},
                          {"rounds", trial.rounds},
                          {"fallback_ms", trial.fallback_ms},
                          {"gear_ms", trial.gear_ms},
                          {"saving_ms", trial.saving_ms},
                          {"workspace_bytes", trial.workspace_bytes},
                          {"own_bytes", trial.own_bytes},
                          {"chosen", false}});
  }
  Json gears = Json::array();
  double hit_rate = 0;
  double saving_ms = 0;
  for (const size_t index : chosen) {
    candidates[index]["chosen"] = true;
    gears.push_back(candidates[index]["shape"]);
    hit_rate += traffic.Share(survey.trials[index].sizes);
    saving_ms += offers[index].saving;
  }
  Json skipped = Json::array();
  for (const auto& [sizes, reason] : survey.skipped) {
    skipped.push_back({{"shape", axes.Text(sizes)}, {"reason", reason}});
  }
  return {{"gears", gears},
          {"hit_rate", hit_rate},
          {"saving", chosen.empty() ? 0 : saving_ms / survey.mean_fallback_ms},
          {"saving_ms", saving_ms},
          {"fallback_ms", survey.mean_fallback_ms},
          {"memory_bytes", MemoryOfGears(offers, chosen)},
          {"requests", traffic.requests()},
          {"distinct_shapes", traffic.distinct_shapes()},
          {"candidates", candidates},
          {"skipped", skipped},
          {"ran_out_of_time", survey.ran_out_of_time}};
}

std::string Percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string CandidatesText(const Json& tuning) {
  Table table({"shape", ">requests", ">fallback ms", ">gear ms", ">saves ms", ">workspace",
               ">own memory", "gear"});
  for (const Json& row : tuning.at("candidates")) {
    table.AddRow({row.at("shape"), Percent(row.at("share")), Decimals(row.at("fallback_ms"), 4),
                  Decimals(row.at("gear_ms"), 4),
                  row.at("saving_ms") > 0 ? Decimals(row.at("saving_ms"), 4) : "noise",
                  BytesText(row.at("workspace_bytes")), BytesText(row.at("own_bytes")),
                  row.at("chosen") ? "yes" : "no"});
  }
  std::string text = table.Text();
  for (const Json& row : tuning.at("skipped")) {
    text += StrCat("Skipped ", row.at("shape").get<std::string>(), ": ",
                   row.at("reason").get<std::string>(), '\n');
  }
  return StrCat(text, "Tried ", tuning.at("candidates").size(), " of ",
                tuning.at("distinct_shapes").dump(), " shapes, from ", tuning.at("requests").dump(),
                " requests", tuning.at("ran_out_of_time") ? "; more --seconds would try more" : "",
                ".\n");
}

std::string VerdictText(const Json& tuning) {
  const Json& gears = tuning.at("gears");
  if (gears.empty()) {
    const bool any_saves = std::ranges::any_of(
        tuning.at("candidates"), [](const Json& row) { return row.at("saving_ms") > 0; });
    return any_saves ? "No gear that saves time fits the memory budget.\n"
                     : "No gear saves time that can be told from noise, so run without gears.\n";
  }
  return fmt::format(
      "{} {} in {}: expect a hit rate of {}, and a saving of {} ({:.4f} of {:.4f} ms a "
      "request).\n{}",
      gears.size(), gears.size() == 1 ? "gear" : "gears", BytesText(tuning.at("memory_bytes")),
      Percent(tuning.at("hit_rate")), Percent(tuning.at("saving")),
      tuning.at("saving_ms").get<double>(), tuning.at("fallback_ms").get<double>(),
      tuning.at("saving") < kSavingWorthHaving ? "That is next to nothing.\n" : "");
}

// A JSON string is a YAML string too, in which a pipeline would take "${" for a reference.
std::string GearsYaml(const Json& gears) {
  std::string yaml = gears.empty() ? "gear: []\n" : "gear:\n";
  for (const Json& gear : gears) {
    yaml += StrCat("  - ", JsonText(gear), '\n');
  }
  for (size_t at = yaml.find("${"); at != std::string::npos; at = yaml.find("${", at + 3)) {
    yaml.insert(at, 1, '$');
  }
  return yaml;
}

}  // namespace

void Tune(const StepCall& call) {
  const GearLimits limits = LimitsOf(call);
  const std::string output = call.Text("output");
  TestBench bench(call.host(), call.Text("model"), GraphOptions(call));
  const OpenAxes axes(bench.inputs());
  const Traffic traffic = TrafficToTuneFor(call, axes);
  if (!output.empty()) PrepareOwnFile(output, kTunedOptionsMark);

  const size_t candidates = call.Has("candidates")
                                ? call.Integer("candidates")
                                : std::clamp(2 * limits.count, kDefaultCandidates, kMaxCandidates);
  const Survey survey = SurveyTraffic(bench, axes, traffic, candidates, call.Number("seconds"));
  Json tuning = TuningJson(axes, traffic, survey, limits);
  const std::string yaml = GearsYaml(tuning.at("gears"));
  if (!output.empty()) {
    ReplaceFile(output,
                {kTunedOptionsMark, ": for a step's `with:`, in a pipeline of version 1.\n", yaml});
  }
  tuning["output"] = output.empty() ? Json() : Json(output);
  SetResult(call, tuning);
  call.SetSummary(StrCat(CandidatesText(tuning), VerdictText(tuning), yaml));
}

}  // namespace gs::model
