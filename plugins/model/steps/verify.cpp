// model.verify: runs cases in the layout of ONNX's test suite, and compares their outputs.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "gearshift/io/files.hpp"
#include "steps/graph_options.hpp"
#include "steps/live_table.hpp"
#include "steps/report.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"
#include "tensors/compare.hpp"
#include "tensors/data_folder.hpp"

namespace gs::model {
namespace {

struct CaseResult {
  std::string folder;
  Json data_sets = Json::array();
  std::string_view status = "passed";
  std::string reason;
  Json expert_parallel;
  Json cpu_nodes;
  gs_cache_outcome cache = GS_CACHE_OFF;

  // The first reason stands.
  void GiveUp(gs_code code, const std::string& why) {
    if (!reason.empty()) return;
    status = code == GS_UNSUPPORTED ? "unsupported" : "failed";
    reason = why;
  }
};

std::string ModelOfCase(const std::string& folder) { return folder + "/model.onnx"; }

std::vector<std::string> DataSetsOfCase(const std::string& folder, bool needs_model) {
  std::vector<std::string> paths;
  for (const std::string& name : ListFolder(folder)) {
    if (name.starts_with("test_data_set_")) paths.push_back(StrCat(folder, "/", name));
  }
  Require(!needs_model || IsFile(ModelOfCase(folder)), folder, ": it holds no model.onnx");
  Require(!paths.empty(), folder, ": it holds no test_data_set_0, so there is nothing to compare");
  // Shorter names first, so that 9 comes before 10.
  std::ranges::sort(paths, {},
                    [](const std::string& path) { return std::pair(path.size(), path); });
  return paths;
}

// The gears' options name the inputs, so the model is opened once just for its signature.
OptionList GearsFromData(const StepCall& call, const std::string& model,
                         const std::vector<std::string>& data_sets) {
  const Session session(call.host(), model, GraphOptions(call));
  std::vector<std::vector<gs_shape>> requests;
  requests.reserve(data_sets.size());
  for (const std::string& path : data_sets) {
    requests.push_back(Shapes(DataFolder(path, session.signature()).ReadInputs()));
  }
  return GearsFor(session.inputs(), requests);
}

bool HasGenerator(const Session& session, gs_path path) {
  const Json imported = Json::parse(session.Describe(path)).at("operators").at("imported");
  return std::ranges::any_of(std::array{"RandomNormal", "RandomNormalLike", "RandomUniform",
                                        "RandomUniformLike", "Bernoulli", "Multinomial", "Dropout"},
                             [&](const char* op) { return imported.contains(op); });
}

// By the output's number.
using Mismatches = std::map<size_t, std::string>;

// Drops those of the latest run's outputs that the same inputs do not give again. A few coins may
// well fall the same way twice.
void ExcuseRandomOutputs(LoadedModel& model, const std::vector<HostTensor>& inputs,
                         Mismatches& mismatches) {
  constexpr int kRepeats = 8;
  const std::vector<HostTensor> first = model.session().outputs();
  for (int run = 0; run < kRepeats && !mismatches.empty(); ++run) {
    model.Run(Views(inputs));
    std::erase_if(mismatches, [&](const auto& each) {
      return model.session().outputs()[each.first].bytes != first[each.first].bytes;
    });
  }
}

// The keys `code` and `reason` are there if the outputs differ.
Json CompareDataSet(LoadedModel& model, const std::string& path, Tolerance tolerance) {
  const Session& session = model.session();
  const DataFolder data(path, session.signature());
  const std::vector<HostTensor> inputs = data.ReadInputs();
  const std::vector<HostTensor> expected = data.ReadExpectedOutputs();
  Require(!expected.empty(), path, ": the model has no outputs, so there is nothing to compare");
  const TimedRun run = WithContext([&] { return model.Run(Views(inputs)); }, BaseName(path));

  const auto name_of = [&](size_t i) {
    return StrCat(BaseName(path), ": output '", session.signature().outputs[i]->name, "'");
  };
  double worst_error = 0;
  Mismatches mismatches;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Comparison one = Compare(*session.signature().outputs[i], session.outputs()[i].view(),
                                   expected[i].view(), tolerance);
    worst_error = std::max(worst_error, one.worst_error);
    if (!one.mismatch.empty()) mismatches[i] = StrCat(name_of(i), ": ", one.mismatch);
  }
  if (!mismatches.empty() && model.is_alone() && HasGenerator(session, run.route.path)) {
    const size_t first = mismatches.begin()->first;
    ExcuseRandomOutputs(model, inputs, mismatches);
    RequireSupport(!mismatches.empty(), name_of(first),
                   " is drawn at random, so stored values cannot verify it");
  }
  Json result = {{"data", path}, {"passed", mismatches.empty()}, {"worst_error", worst_error}};
  result.update(RouteJson(Shapes(inputs), run.route));
  if (!mismatches.empty()) {
    result.update({{"code", GS_FAILED}, {"reason", mismatches.begin()->second}});
  }
  return result;
}

// A data set that cannot run has only a code and a reason. It fails its case, and not the job.
Json CheckDataSet(const StepCall& call, LoadedModel& model, const std::string& path) {
  Json result;
  const OwnedStatus failure(Guard(
      [&] { result = CompareDataSet(model, path, {call.Number("rtol"), call.Number("atol")}); }));
  call.host().ThrowIfCancelled();
  return failure ? Json{{"code", failure->code}, {"reason", failure->message}} : result;
}

CaseResult CheckCase(const StepCall& call, Runner& runner, const std::string& folder) {
  const std::string model = call.Has("model") ? call.Text("model") : ModelOfCase(folder);
  std::vector<std::string> data_sets;
  const auto gears = [&] {
    data_sets = DataSetsOfCase(folder, !call.Has("model"));
    return call.Flag("gears_from_data") ? GearsFromData(call, model, data_sets) : OptionList();
  };
  const Work work{
      model, gears, [&](const Session&) { return data_sets.size(); },
      [&](LoadedModel& loaded, size_t i) { return CheckDataSet(call, loaded, data_sets[i]); }};
  WorkDone done;
  const OwnedStatus failure(Guard([&] { done = runner.Run(work); }));
  call.host().ThrowIfCancelled();
  // What keeps the ranks from joining is no fault of the case.
  if (failure && !runner.has_joined()) Fail(failure->code, failure->message);

  CaseResult result{.folder = folder,
                    .expert_parallel = done.expert_parallel,
                    .cpu_nodes = done.cpu_nodes,
                    .cache = done.cache};
  if (failure) result.GiveUp(failure->code, failure->message);
  for (Json& set : done.requests) {
    if (set.contains("reason")) result.GiveUp(set.at("code"), set.at("reason"));
    set.erase("code");
    set.erase("reason");
    if (set.contains("passed")) result.data_sets.push_back(set);
  }
  return result;
}

Json CaseJson(const CaseResult& result) {
  return {{"case", result.folder},
          {"status", result.status},
          {"reason", result.reason},
          {"data_sets", result.data_sets},
          {"cpu_nodes", result.cpu_nodes},
          {"cache", CacheOutcomeName(result.cache)},
          {"expert_parallel", result.expert_parallel}};
}

std::vector<std::string> CaseRow(const CaseResult& result) {
  if (result.data_sets.empty()) return {BaseName(result.folder), std::string(result.status)};
  size_t on_gears = 0;
  double worst_error = 0;
  for (const Json& set : result.data_sets) {
    on_gears += set.at("gear").is_null() ? 0 : 1;
    worst_error = std::max(worst_error, set.at("worst_error").get<double>());
  }
  return {BaseName(result.folder), std::string(result.status), StrCat(on_gears),
          StrCat(result.data_sets.size() - on_gears), fmt::format("{:.1e}", worst_error)};
}

}  // namespace

void Verify(const StepCall& call) {
  const bool has_gears = HasGears(GraphOptions(call));
  Require(!has_gears || !call.Flag("gears_from_data"),
          "--gears-from-data cannot be combined with other gears");
  const std::vector<std::string> folders = call.Texts("cases");
  Require(folders.size() == 1 || !call.Has("record_load"),
          "--record-load takes the load of one model, so give one case");
  Require(folders.size() == 1 || !call.Has("profile"),
          "--profile takes the runs of one model, so give one case");
  Require(folders.size() == 1 || !call.Has("record_shapes"),
          "--record-shapes takes the shapes of one model, so give one case");

  Runner runner(call);
  Json cases = Json::array();
  LiveTable table(call, {"case", "status", ">on gears", ">dynamic", ">worst error"});
  for (const std::string& folder : folders)
    table.Reserve({BaseName(WithoutTrailingSlashes(folder))});
  std::string notes;
  std::map<std::string_view, size_t> counts;
  for (const std::string& folder : folders) {
    const CaseResult result = CheckCase(call, runner, WithoutTrailingSlashes(folder));
    ++counts[result.status];
    cases.push_back(CaseJson(result));
    if (runner.leads()) table.Show(CaseRow(result));
    notes += RanksText(result.expert_parallel);
    if (!result.reason.empty()) notes += StrCat(BaseName(folder), ": ", result.reason, '\n');
  }
  if (!runner.leads()) return;

  const size_t failed = counts["failed"];
  SetResult(call, {{"passed", counts["passed"]},
                   {"failed", failed},
                   {"unsupported", counts["unsupported"]},
                   {"cases", cases},
                   {"store", nullptr}});
  call.SetSummary(StrCat(notes, counts["passed"], " passed, ", failed, " failed, ",
                         counts["unsupported"], " unsupported\n", runner.SaveProfile()));
  if (counts["passed"] == folders.size()) runner.SaveRecording();
  if (failed == 0 && counts["passed"] > 0) return;
  if (failed == 0) Fail(GS_FAILED, "nothing was verified, since every case is unsupported");
  // If nothing that was named is a case, the mistake is in the command and not in a model.
  Require(call.Has("model") || std::ranges::any_of(folders, IsFile, ModelOfCase), folders.front(),
          " is not a case: a folder with model.onnx and test_data_set_0");
  Fail(GS_FAILED, failed, " of ", folders.size(), " cases failed");
}

}  // namespace gs::model
