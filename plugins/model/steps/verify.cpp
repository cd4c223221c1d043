// model.verify: runs cases in the layout of ONNX's test suite, and compares their outputs.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "gearshift/io/files.hpp"
#include "steps/graph_options.hpp"
#include "steps/report.hpp"
#include "steps/session.hpp"
#include "steps/steps.hpp"
#include "tensors/compare.hpp"
#include "tensors/data_folder.hpp"

namespace gs::model {
namespace {

struct DataSetResult {
  std::string folder;
  std::vector<gs_shape> shapes;
  gs_route route{};
  Comparison comparison;
};

struct CaseResult {
  std::string folder;
  std::vector<DataSetResult> data_sets;
  std::string_view status = "passed";
  std::string reason;
};

std::string ModelOfCase(const std::string& folder) { return folder + "/model.onnx"; }

std::vector<std::string> DataSetsOfCase(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& name : ListFolder(folder)) {
    if (name.starts_with("test_data_set_")) paths.push_back(StrCat(folder, "/", name));
  }
  Require(IsFile(ModelOfCase(folder)), folder, ": it holds no model.onnx");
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

DataSetResult CheckDataSet(Session& session, const std::string& path, Tolerance tolerance) {
  const DataFolder data(path, session.signature());
  const std::vector<HostTensor> inputs = data.ReadInputs();
  const std::vector<HostTensor> expected = data.ReadExpectedOutputs();
  Require(!expected.empty(), path, ": the model has no outputs, so there is nothing to compare");
  const TimedRun run = WithContext([&] { return session.Run(Views(inputs)); }, BaseName(path));

  Comparison all;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Comparison one = Compare(session.outputs()[i].view(), expected[i].view(), tolerance);
    all.worst_error = std::max(all.worst_error, one.worst_error);
    if (all.mismatch.empty() && !one.mismatch.empty()) {
      all.mismatch = StrCat(BaseName(path), ": output '", session.signature().outputs[i]->name,
                            "': ", one.mismatch);
    }
  }
  return {path, Shapes(inputs), run.route, all};
}

CaseResult CheckCase(const StepCall& call, const std::string& folder) {
  CaseResult result{folder};
  const auto give_up = [&result](std::string_view status, const std::string& reason) {
    if (result.reason.empty()) std::tie(result.status, result.reason) = std::pair(status, reason);
  };
  const OwnedStatus failure(Guard([&] {
    const std::string model = ModelOfCase(folder);
    const std::vector<std::string> data_sets = DataSetsOfCase(folder);
    OptionList gears;
    if (call.Flag("gears_from_data")) gears = GearsFromData(call, model, data_sets);
    Session session(call.host(), model, GraphOptions(call, gears));
    session.Build();
    for (const std::string& path : data_sets) {
      result.data_sets.push_back(
          CheckDataSet(session, path, {call.Number("rtol"), call.Number("atol")}));
      const std::string& mismatch = result.data_sets.back().comparison.mismatch;
      if (!mismatch.empty()) give_up("failed", mismatch);
    }
  }));
  call.host().ThrowIfCancelled();
  if (failure)
    give_up(failure->code == GS_UNSUPPORTED ? "unsupported" : "failed", failure->message);
  return result;
}

Json CaseJson(const CaseResult& result) {
  Json data_sets = Json::array();
  for (const DataSetResult& set : result.data_sets) {
    data_sets.push_back({{"data", set.folder},
                         {"passed", set.comparison.mismatch.empty()},
                         {"worst_error", set.comparison.worst_error}});
    data_sets.back().update(RouteJson(set.shapes, set.route));
  }
  return {{"case", result.folder},
          {"status", result.status},
          {"reason", result.reason},
          {"data_sets", data_sets}};
}

std::vector<std::string> CaseRow(const CaseResult& result) {
  if (result.data_sets.empty()) return {BaseName(result.folder), std::string(result.status)};
  size_t on_gears = 0;
  double worst_error = 0;
  for (const DataSetResult& set : result.data_sets) {
    on_gears += set.route.path == GS_PATH_GEAR ? 1 : 0;
    worst_error = std::max(worst_error, set.comparison.worst_error);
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

  Json cases = Json::array();
  Table table({"case", "status", ">on gears", ">dynamic", ">worst error"});
  std::string reasons;
  std::map<std::string_view, size_t> counts;
  for (const std::string& folder : folders) {
    const CaseResult result = CheckCase(call, WithoutTrailingSlashes(folder));
    ++counts[result.status];
    cases.push_back(CaseJson(result));
    table.AddRow(CaseRow(result));
    if (!result.reason.empty()) reasons += StrCat(BaseName(folder), ": ", result.reason, '\n');
  }

  const size_t failed = counts["failed"];
  SetResult(call, {{"passed", counts["passed"]},
                   {"failed", failed},
                   {"unsupported", counts["unsupported"]},
                   {"cases", cases}});
  call.SetSummary(StrCat(table.Text(), reasons, counts["passed"], " passed, ", failed, " failed, ",
                         counts["unsupported"], " unsupported\n"));
  if (failed == 0) return;
  // If nothing that was named is a case, the mistake is in the command and not in a model.
  Require(std::ranges::any_of(folders, IsFile, ModelOfCase), folders.front(),
          " is not a case: a folder with model.onnx and test_data_set_0");
  Fail(GS_FAILED, failed, " of ", folders.size(), " cases failed");
}

}  // namespace gs::model
