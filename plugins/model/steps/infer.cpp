// model.infer: runs requests and writes their outputs.
#include "gearshift/io/files.hpp"
#include "steps/report.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"
#include "tensors/data_folder.hpp"
#include "tensors/result_folders.hpp"

namespace gs::model {
namespace {

Json InferRequest(LoadedModel& model, const DataFolder& request, const std::string& folder) {
  const std::vector<HostTensor> inputs = request.ReadInputs();
  const TimedRun run = WithContext([&] { return model.Run(Views(inputs)); }, request.path());
  WriteOutputs(folder, OutputPorts(model.session().signature()), model.session().outputs());
  Json result = {{"data", request.path()}, {"output", folder}, {"ms", run.ms}};
  result.update(RouteJson(Shapes(inputs), run.route));
  return result;
}

std::string RunsText(const Json& runs) {
  Table table({"request", "inputs", "path", ">ms"});
  for (const Json& run : runs) {
    table.AddRow({BaseName(run.at("output")), ShapesText(run.at("shapes")), RouteText(run),
                  Decimals(run.at("ms"), 3)});
  }
  return table.Text();
}

}  // namespace

void Infer(const StepCall& call) {
  const std::string output = WithoutTrailingSlashes(call.Text("output"));
  std::vector<DataFolder> requests;
  std::vector<std::string> folders;
  const auto find = [&](const Session& session) {
    for (const std::string& path : call.Texts("data")) {
      requests.emplace_back(path, session.signature());
    }
    folders = ResultFolders(output, OutputPorts(session.signature()), requests);
    return requests.size();
  };
  const auto run = [&](LoadedModel& model, size_t i) {
    return InferRequest(model, requests[i], folders[i]);
  };
  Runner runner(call);
  const WorkDone done =
      runner.Run({.model = call.Text("model"), .find_requests = find, .run_request = run});
  if (!runner.leads()) return;

  SetResult(call, {{"runs", done.requests},
                   {"output", output},
                   {"load_ms", done.load_ms},
                   {"cpu_nodes", done.cpu_nodes},
                   {"expert_parallel", done.expert_parallel},
                   {"cache", CacheOutcomeName(done.cache)}});
  runner.SaveRecording();
  call.SetSummary(StrCat(RunsText(done.requests), RanksText(done.expert_parallel), "Loaded in ",
                         Decimals(done.load_ms, 0), " ms. The outputs are in ", output, '\n',
                         runner.SaveProfile()));
}

}  // namespace gs::model
