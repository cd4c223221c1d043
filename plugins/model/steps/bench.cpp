// model.bench: times a model on real or made-up requests.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "gearshift/io/files.hpp"
#include "steps/graph_options.hpp"
#include "steps/load_recording.hpp"
#include "steps/report.hpp"
#include "steps/session.hpp"
#include "steps/steps.hpp"
#include "tensors/data_folder.hpp"
#include "tensors/made_inputs.hpp"

namespace gs::model {
namespace {

constexpr size_t kFewestRuns = 5;
constexpr size_t kMostRuns = 1'000'000;

struct BenchRequest {
  std::string name;
  std::vector<HostTensor> inputs;
};

// What --data and --shape ask for; failing that, each gear; failing that, a static model's shapes.
std::vector<BenchRequest> BenchRequests(const StepCall& call, const Session& session) {
  std::vector<BenchRequest> requests;
  const auto make = [&](const std::string& name, std::span<const gs_shape> shapes) {
    requests.push_back({name, MakeInputs(session.inputs(), shapes, call.Integer("seed"))});
  };
  for (const std::string& path : call.Texts("data")) {
    requests.push_back({BaseName(path), DataFolder(path, session.signature()).ReadInputs()});
  }
  for (const std::string& sizes : call.Texts("shape")) {
    WithContext([&] { make(sizes, ShapesFromSymbols(session.inputs(), sizes)); }, "--shape ",
                sizes);
  }
  if (!requests.empty()) return requests;

  for (size_t gear = 0; gear < session.info().gear_count; ++gear) {
    make(StrCat("gear ", gear), session.GearShapes(gear));
  }
  if (requests.empty()) {
    WithContext([&] { make("model", ShapesFromSymbols(session.inputs(), "")); },
                "give --shape, --data or --gear");
  }
  return requests;
}

struct Timings {
  gs_route route{};
  double first_ms = 0;
  std::vector<double> sorted_ms;

  double Quantile(double fraction) const {
    const double position = fraction * static_cast<double>(sorted_ms.size() - 1);
    const double below = std::floor(position);
    return std::lerp(sorted_ms[static_cast<size_t>(below)],
                     sorted_ms[static_cast<size_t>(std::ceil(position))], position - below);
  }
};

Timings Measure(const StepCall& call, Session& session, std::span<const gs_tensor> inputs) {
  const TimedRun first = session.Run(inputs);
  for (int64_t run = call.Integer("warmup"); run > 1; --run) session.Run(inputs);

  const auto exact_runs = static_cast<size_t>(call.Integer("runs"));
  const size_t fewest = exact_runs > 0 ? exact_runs : kFewestRuns;
  const size_t most = exact_runs > 0 ? exact_runs : kMostRuns;
  const double budget_ms = call.Number("seconds") * 1000;
  std::vector<double> ms;
  const Stopwatch watch;
  while (ms.size() < fewest || (ms.size() < most && watch.ms() < budget_ms)) {
    ms.push_back(session.Run(inputs).ms);
  }
  std::ranges::sort(ms);
  return {first.route, first.ms, std::move(ms)};
}

// The backend's kernels that one run launches, singly or in static models.
size_t KernelCount(const Session& session, gs_route route) {
  const Json description = Json::parse(session.Describe(route.path));
  const Json& entry = description.at("entries").at(std::max(route.gear, 0));
  size_t kernels = 0;
  for (const Json& step : entry.at("main")) kernels += step.at("kernel") == "LaunchKernel" ? 1 : 0;
  for (const Json& model : entry.at("static_models")) kernels += model.at("launches").size();
  return kernels;
}

}  // namespace

void Bench(const StepCall& call) {
  const LoadRecording recording(call);
  Session session(call.host(), call.Text("model"), GraphOptions(call), recording.observer());
  const std::vector<BenchRequest> requests = BenchRequests(call, session);
  session.Build();

  Json results = Json::array();
  Table table({"request", "inputs", "path", ">runs", ">median ms", ">p10", ">p90", ">kernels",
               ">ns/kernel"});
  for (const auto& request : requests) {
    const Timings timings =
        WithContext([&] { return Measure(call, session, Views(request.inputs)); }, request.name);
    recording.EndWindow();
    const double median = timings.Quantile(0.5);
    const double p10 = timings.Quantile(0.1);
    const double p90 = timings.Quantile(0.9);
    const size_t kernels = KernelCount(session, timings.route);
    const double ns_per_kernel = median * 1e6 / static_cast<double>(std::max<size_t>(kernels, 1));

    results.push_back({{"request", request.name},
                       {"runs", timings.sorted_ms.size()},
                       {"first_ms", timings.first_ms},
                       {"median_ms", median},
                       {"p10_ms", p10},
                       {"p90_ms", p90},
                       {"kernels", kernels},
                       {"ns_per_kernel", ns_per_kernel}});
    results.back().update(RouteJson(Shapes(request.inputs), timings.route));
    table.AddRow({request.name, ShapesText(Shapes(request.inputs)), RouteText(timings.route),
                  StrCat(timings.sorted_ms.size()), fmt::format("{:.4f}", median),
                  fmt::format("{:.4f}", p10), fmt::format("{:.4f}", p90), StrCat(kernels),
                  fmt::format("{:.0f}", ns_per_kernel)});
  }
  SetResult(call, {{"results", results}, {"load_ms", session.load_ms()}});
  recording.Save();
  call.SetSummary(fmt::format("{}Loaded in {:.0f} ms.\n", table.Text(), session.load_ms()));
}

}  // namespace gs::model
