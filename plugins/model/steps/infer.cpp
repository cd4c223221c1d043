// model.infer: runs requests and writes their outputs.
#include <fmt/core.h>

#include <set>

#include "gearshift/io/files.hpp"
#include "steps/graph_options.hpp"
#include "steps/load_recording.hpp"
#include "steps/report.hpp"
#include "steps/session.hpp"
#include "steps/steps.hpp"
#include "tensors/data_folder.hpp"
#include "tensors/tensor_file.hpp"

namespace gs::model {
namespace {

// Each folder's own name. A later namesake becomes NAME-2, NAME-3, ..., skipping names in use.
std::vector<std::string> ResultNames(const std::vector<DataFolder>& requests) {
  std::vector<std::string> names(requests.size());
  std::ranges::transform(requests, names.begin(), BaseName, &DataFolder::path);
  std::set<std::string> taken(names.begin(), names.end());
  std::set<std::string> seen;
  for (std::string& name : names) {
    if (seen.insert(name).second) continue;
    int suffix = 2;
    while (!taken.insert(StrCat(name, '-', suffix)).second) ++suffix;
    name += StrCat('-', suffix);
  }
  return names;
}

void WriteOutputs(const std::string& folder, const std::vector<HostTensor>& outputs) {
  MakeFolder(folder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    WriteNpyFile(StrCat(folder, "/output_", i, ".npy"), outputs[i].view());
  }
}

}  // namespace

void Infer(const StepCall& call) {
  const LoadRecording recording(call);
  Session session(call.host(), call.Text("model"), GraphOptions(call), recording.observer());
  std::vector<DataFolder> requests;
  for (const std::string& path : call.Texts("data")) {
    requests.emplace_back(path, session.signature());
  }
  const std::vector<std::string> names = ResultNames(requests);
  const std::string output = WithoutTrailingSlashes(call.Text("output"));
  session.Build();

  Json runs = Json::array();
  Table table({"request", "inputs", "path", ">ms"});
  for (size_t i = 0; i < requests.size(); ++i) {
    const std::vector<HostTensor> inputs = requests[i].ReadInputs();
    const TimedRun run =
        WithContext([&] { return session.Run(Views(inputs)); }, requests[i].path());
    recording.EndWindow();
    const std::string folder = StrCat(output, "/", names[i]);
    WriteOutputs(folder, session.outputs());

    runs.push_back({{"data", requests[i].path()}, {"output", folder}, {"ms", run.ms}});
    runs.back().update(RouteJson(Shapes(inputs), run.route));
    table.AddRow({names[i], ShapesText(Shapes(inputs)), RouteText(run.route),
                  fmt::format("{:.3f}", run.ms)});
  }
  SetResult(call,
            {{"runs", runs}, {"output", output}, {"load_ms", session.load_ms()}, {"cache", "off"}});
  recording.Save();
  call.SetSummary(fmt::format("{}Loaded in {:.0f} ms. The outputs are in {}\n", table.Text(),
                              session.load_ms(), output));
}

}  // namespace gs::model
