// model.bench: times a model on real or made-up requests.
#include <algorithm>
#include <cmath>

#include "gearshift/io/files.hpp"
#include "steps/live_table.hpp"
#include "steps/report.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"
#include "tensors/data_folder.hpp"
#include "tensors/made_inputs.hpp"
#include "tensors/open_sizes.hpp"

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

Timings Measure(const StepCall& call, LoadedModel& model, std::span<const gs_tensor> inputs) {
  const auto run = [&] { return model.Run(inputs, /*may_repeat=*/true); };
  const TimedRun first = run();
  for (int64_t left = call.Integer("warmup"); left > 1; --left) run();

  const auto exact_runs = static_cast<size_t>(call.Integer("runs"));
  const size_t fewest = exact_runs > 0 ? exact_runs : kFewestRuns;
  const size_t most = exact_runs > 0 ? exact_runs : kMostRuns;
  const double budget_ms = call.Number("seconds") * 1000;
  std::vector<double> ms;
  const Stopwatch watch;
  while (ms.size() < fewest || (ms.size() < most && watch.ms() < budget_ms)) {
    ms.push_back(run().ms);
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

Json TimeRequest(const StepCall& call, LoadedModel& model, const BenchRequest& request) {
  const Timings timings =
      WithContext([&] { return Measure(call, model, Views(request.inputs)); }, request.name);
  const double median = timings.Quantile(0.5);
  const size_t kernels = KernelCount(model.session(), timings.route);
  Json result = {
      {"request", request.name},
      {"runs", timings.sorted_ms.size()},
      {"first_ms", timings.first_ms},
      {"median_ms", median},
      {"p10_ms", timings.Quantile(0.1)},
      {"p90_ms", timings.Quantile(0.9)},
      {"kernels", kernels},
      {"ns_per_kernel", median * 1e6 / static_cast<double>(std::max<size_t>(kernels, 1))}};
  result.update(RouteJson(Shapes(request.inputs), timings.route));
  return result;
}

LiveTable::Row TimingsRow(const Json& row) {
  return {row.at("request"),
          ShapesText(row.at("shapes")),
          RouteText(row),
          row.at("runs").dump(),
          Decimals(row.at("median_ms"), 4),
          Decimals(row.at("p10_ms"), 4),
          Decimals(row.at("p90_ms"), 4),
          row.at("kernels").dump(),
          Decimals(row.at("ns_per_kernel"), 0)};
}

// The figures are not known yet, so they get room for runs of up to ten seconds.
void ReserveRow(const BenchRequest& request, LiveTable& table) {
  const Json shapes = RouteJson(Shapes(request.inputs), {}).at("shapes");
  const std::string ms = Decimals(9999, 4);
  table.Reserve(
      {request.name, ShapesText(shapes), PathName(GS_PATH_DYNAMIC), StrCat(kMostRuns), ms, ms, ms});
}

}  // namespace

void Bench(const StepCall& call) {
  std::vector<BenchRequest> requests;
  LiveTable table(call, {"request", "inputs", "path", ">runs", ">median ms", ">p10", ">p90",
                         ">kernels", ">ns/kernel"});
  // Ranks share the requests out, and learn of each other's only at the end.
  const bool is_alone = !call.Flag("expert_parallel");
  const auto find = [&](const Session& session) {
    requests = BenchRequests(call, session);
    if (requests.size() > 1) {
      for (const BenchRequest& request : requests) ReserveRow(request, table);
    }
    return requests.size();
  };
  const auto run = [&](LoadedModel& model, size_t i) {
    Json result = TimeRequest(call, model, requests[i]);
    if (is_alone) table.Show(TimingsRow(result));
    return result;
  };
  Runner runner(call);
  const WorkDone done =
      runner.Run({.model = call.Text("model"), .find_requests = find, .run_request = run});
  if (!runner.leads()) return;

  if (!is_alone) {
    for (const Json& result : done.requests) table.Show(TimingsRow(result));
  }
  SetResult(call, {{"results", done.requests},
                   {"load_ms", done.load_ms},
                   {"cpu_nodes", done.cpu_nodes},
                   {"cache", CacheOutcomeName(done.cache)},
                   {"expert_parallel", done.expert_parallel}});
  runner.SaveRecording();
  call.SetSummary(StrCat(RanksText(done.expert_parallel), "Loaded in ", Decimals(done.load_ms, 0),
                         " ms.\n", runner.SaveProfile()));
}

}  // namespace gs::model
