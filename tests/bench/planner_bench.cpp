// Times the search policy on one thread, over all the layers of a model with 58 MoE layers of 256
// experts. The load is made up; the real samples are timed too, if they are present.
#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "gearshift/cpp/error.hpp"
#include "policies/bounds.hpp"
#include "policies/measures.hpp"
#include "policies/policies.hpp"
#include "problems.hpp"

namespace gs::hotspot::test {
namespace {

void TimePlans(benchmark::State& state, const std::vector<Problem>& problems) {
  std::vector<SlotExperts> plans(problems.size());
  while (state.KeepRunning()) {
    for (size_t i = 0; i < problems.size(); ++i) plans[i] = PlanBySearch(problems[i].view());
  }
  double imbalance = 0;
  double bound = 0;
  for (size_t i = 0; i < problems.size(); ++i) {
    imbalance += Imbalance(problems[i].view(), plans[i]) / static_cast<double>(problems.size());
    bound += LowerBound(problems[i].view()) / static_cast<double>(problems.size());
  }
  state.SetLabel(StrCat("imbalance ", imbalance, ", bound ", bound));
}

void RegisterEfforts(const std::string& name, std::vector<Problem> problems) {
  for (const gs_plan_effort effort : {GS_EFFORT_QUICK, GS_EFFORT_FULL}) {
    for (Problem& problem : problems) problem.effort = effort;
    const std::string full_name = StrCat(effort == GS_EFFORT_FULL ? "full/" : "quick/", name);
    benchmark::RegisterBenchmark(full_name.c_str(), TimePlans, problems)
        ->Unit(benchmark::kMillisecond);
  }
}

void RegisterShapes(const std::string& matrix, const std::vector<Load>& layers) {
  if (layers.empty()) return;
  for (const Shape& shape : {Shape{32, 9}, Shape{64, 5}, Shape{144, 2}, Shape{32, 9, 4, 8}}) {
    std::vector<Problem> problems;
    problems.reserve(layers.size());
    for (const Load& load : layers) problems.push_back({load.size(), shape, load});
    const std::string name = StrCat(matrix, "/", shape.ranks, "x", shape.slots);
    if (shape.nodes > 1) {
      RegisterEfforts(StrCat(name, "/", shape.nodes, "_nodes"), problems);
      continue;
    }
    RegisterEfforts(name + "/flat", problems);
    for (Problem& problem : problems) problem.StartContiguous(problem.slot_count() / 10);
    RegisterEfforts(name + "/tenth_moved", problems);
  }
}

void RegisterMatrices() {
  Random random(0);
  std::vector<Load> made_up(58);
  for (Load& load : made_up) load = SkewedLoad(256, random);
  RegisterShapes("made-up", made_up);
  for (const char* matrix :
       {"deepseek-decode-in1000out1000", "deepseek-prefill-in4096", "deepseek-fp4-1k1k"}) {
    RegisterShapes(matrix, ReadSampleMatrix(matrix));
  }
}

}  // namespace
}  // namespace gs::hotspot::test

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  gs::hotspot::test::RegisterMatrices();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
