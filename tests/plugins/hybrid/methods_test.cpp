// The manager's methods, over the real compiler.
#include <future>
#include <nlohmann/json.hpp>

#include "fixture.hpp"

namespace gs::hybrid {
namespace {

struct Mode {
  std::string name;
  OptionList options;
  int gear;  // Where x 4x32, m 1x32 runs.
};

void PrintTo(const Mode& mode, std::ostream* out) { *out << mode.name; }

class EveryMode : public HybridTest, public ::testing::WithParamInterface<Mode> {
 protected:
  void SetUp() override { manager_.AddGraph(0, SumModel(), GetParam().options); }

  void ExpectReady(float scale = 2) {
    EXPECT_FALSE(manager_.NeedsRebuild(0));
    EXPECT_TRUE(manager_.GetCompiledFlag(0));
    EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}, scale), GetParam().gear);
  }

  void ExpectRebuildNeeded() {
    EXPECT_TRUE(manager_.NeedsRebuild(0));
    EXPECT_FALSE(manager_.GetCompiledFlag(0));
    EXPECT_TRUE(Fails([&] { RunSum(0, {4, 32}, {1, 32}); }, GS_FAILED_PRECONDITION, {"built"}));
    EXPECT_TRUE(
        Fails([&] { manager_.RunGraphAsync(0, inputs_.views, {}); }, GS_FAILED_PRECONDITION));
    EXPECT_TRUE(Fails([&] { manager_.Describe(0, GS_PATH_GEAR); }, GS_FAILED_PRECONDITION));
  }

  uint64_t ExecutorRuns() {
    const GraphStatistics statistics = manager_.Statistics(0);
    return statistics.gear_totals.runs + statistics.dynamic_totals.runs;
  }

  const SumInputs inputs_{{4, 32}, {1, 32}};
};

INSTANTIATE_TEST_SUITE_P(Modes, EveryMode,
                         ::testing::Values(Mode{"Hybrid", TwoGears(), 1},
                                           Mode{"GearsOnly",
                                                TwoGears({{"ge.compileHybridMode", "0"}}), 1},
                                           Mode{"Ordinary", {}, kDynamic}));

TEST_P(EveryMode, BuildsOnceUntilTheFlagIsCleared) {
  ExpectRebuildNeeded();
  EXPECT_TRUE(Fails([&] { manager_.SetCompiledFlag(0, true); }, GS_FAILED_PRECONDITION));
  manager_.BuildGraph(0);
  ExpectReady();
  manager_.BuildGraph(0);
  EXPECT_EQ(ExecutorRuns(), 1) << "the executors are the same ones";

  manager_.SetCompiledFlag(0, false);
  ExpectRebuildNeeded();
  manager_.SetCompiledFlag(0, true);
  ExpectReady();

  manager_.SetCompiledFlag(0, false);
  manager_.BuildGraph(0);
  EXPECT_EQ(ExecutorRuns(), 0) << "the executors are new";
  ExpectReady();
}

TEST_P(EveryMode, NewWeightsNeedARebuild) {
  manager_.BuildGraph(0);
  manager_.ReplaceModel(0, SumModel(4));
  ExpectRebuildNeeded();
  EXPECT_TRUE(Fails([&] { manager_.SetCompiledFlag(0, true); }, GS_FAILED_PRECONDITION));
  manager_.BuildGraph(0);
  ExpectReady(4);

  const std::string damaged = folder_.Write("damaged.onnx", "not a model");
  EXPECT_TRUE(Fails([&] { manager_.ReplaceModel(0, damaged); }, GS_INVALID_ARGUMENT));
  ExpectReady(4);
}

TEST_P(EveryMode, RunsAsynchronously) {
  manager_.BuildGraph(0);
  std::promise<Tensor> result;
  manager_.RunGraphAsync(0, inputs_.views, [&](OwnedStatus status, gs_route route, auto outputs) {
    EXPECT_EQ(status, nullptr);
    EXPECT_EQ(GearOf(route), GetParam().gear);
    result.set_value(outputs.size() == 1 ? Tensor(outputs[0]) : Tensor());
  });
  EXPECT_TRUE(inputs_.Gave(result.get_future().get()));
  manager_.Finalize();
}

TEST_P(EveryMode, ARemovedIdIsUnknown) {
  manager_.BuildGraph(0);
  manager_.RemoveGraph(0);
  EXPECT_TRUE(manager_.NeedsRebuild(0));
  const std::function<void()> calls[] = {[&] { manager_.BuildGraph(0); },
                                         [&] { manager_.ReplaceModel(0, SumModel()); },
                                         [&] { RunSum(0, {4, 32}, {1, 32}); },
                                         [&] { manager_.RunGraphAsync(0, inputs_.views, {}); },
                                         [&] { manager_.GetCompiledFlag(0); },
                                         [&] { manager_.SetCompiledFlag(0, false); },
                                         [&] { manager_.RemoveGraph(0); },
                                         [&] { manager_.Info(0); },
                                         [&] { manager_.Trim(0); },
                                         [&] { manager_.Statistics(0); },
                                         [&] { manager_.Describe(0, GS_PATH_GEAR); }};
  for (const auto& call : calls) EXPECT_TRUE(Fails(call, GS_NOT_FOUND, {"no graph 0"}));
}

TEST_P(EveryMode, FinalizeEndsAllWork) {
  manager_.BuildGraph(0);
  manager_.Finalize();
  manager_.Finalize();
  const std::function<void()> calls[] = {
      [&] { manager_.AddGraph(1, SumModel()); }, [&] { manager_.ReplaceModel(0, SumModel()); },
      [&] { manager_.BuildGraph(0); }, [&] { RunSum(0, {4, 32}, {1, 32}); },
      [&] { manager_.RunGraphAsync(0, inputs_.views, {}); }};
  for (const auto& call : calls) EXPECT_TRUE(Fails(call, GS_FAILED_PRECONDITION, {"finalized"}));
  EXPECT_TRUE(Fails([&] { manager_.GetCompiledFlag(0); }, GS_NOT_FOUND));
}

using Methods = HybridTest;

TEST_F(Methods, RemovingOneGraphLeavesAnothersGears) {
  AddAndBuild(7, TwoGears());
  AddAndBuild(0, TwoGears());
  manager_.RemoveGraph(0);
  EXPECT_EQ(RunSum(7, {1, 16}, {1, 16}), 0);
  EXPECT_EQ(RunSum(7, {4, 32}, {1, 32}), 1);
}

TEST_F(Methods, OrdinaryAndHybridGraphsAreIndependent) {
  manager_.AddGraph(0, SumModel(1));
  manager_.AddGraph(1, SumModel(4));
  AddAndBuild(5, TwoGears());
  for (const gs_graph_id id : {0, 1}) {
    EXPECT_TRUE(manager_.NeedsRebuild(id));
    manager_.BuildGraph(id);
  }
  EXPECT_EQ(RunSum(0, {1, 16}, {1, 16}, 1), kDynamic);
  EXPECT_EQ(RunSum(1, {1, 16}, {1, 16}, 4), kDynamic);
  EXPECT_EQ(RunSum(5, {1, 16}, {1, 16}, 2), 0);
}

TEST_F(Methods, ALiveIdCannotBeAddedAgain) {
  AddAndBuild(3, TwoGears());
  EXPECT_TRUE(Fails([&] { manager_.AddGraph(3, SumModel(4)); }, GS_ALREADY_EXISTS, {"graph 3"}));
  EXPECT_EQ(RunSum(3, {4, 32}, {1, 32}), 1);
}

TEST_F(Methods, SamplesAreCheckedAndSpecialiseNothing) {
  manager_.AddGraph(0, SumModel(), TwoGears());
  EXPECT_TRUE(Fails([&] { manager_.BuildGraph(0, SumInputs({2}, {2}).views); }, GS_INVALID_ARGUMENT,
                    {"input 'x'"}));
  manager_.BuildGraph(0, SumInputs({2, 5}, {1, 5}).views);
  EXPECT_EQ(RunSum(0, {3, 9}, {1, 9}), kDynamic);
}

TEST_F(Methods, AReplacementMustSuitTheOptions) {
  AddAndBuild(0, TwoGears());
  EXPECT_TRUE(Fails([&] { manager_.ReplaceModel(0, Save(TransformerBlock(8))); },
                    GS_INVALID_ARGUMENT, {"ge.inputShape", "rank"}));
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), 1);
}

TEST_F(Methods, TheSignatureAndTheGearsNeedNoBuild) {
  manager_.AddGraph(0, SumModel(),
                    {{"ge.inputShape", "m:1,-1;x:-1,-1"}, {"ge.dynamicDims", "16,1,16;32,4,32"}});
  const gs_graph_info& info = manager_.Info(0);
  EXPECT_EQ(info.gear_count, 2);
  EXPECT_EQ(info.has_dynamic, 1);
  EXPECT_STREQ(info.signature->inputs[1]->name, "m");
  EXPECT_STREQ(info.signature->outputs[0]->name, "y");
  const auto shapes = manager_.GearShapes(0, 1);
  EXPECT_EQ(StrCat(shapes[0], shapes[1]), "[4,32][1,32]");
}

TEST_F(Methods, DescribesEachPath) {
  AddAndBuild(0, TwoGears());
  const auto entries = [&](gs_path path) {
    return nlohmann::json::parse(manager_.Describe(0, path)).at("entries");
  };
  EXPECT_EQ(entries(GS_PATH_GEAR).at(1).at("inputs").dump(), "[[4,32],[1,32]]");
  EXPECT_EQ(entries(GS_PATH_DYNAMIC).at(0).at("inputs").dump(), "[[-1,-1],[-1,-1]]");
  AddAndBuild(1, {});
  EXPECT_TRUE(Fails([&] { manager_.Describe(1, GS_PATH_GEAR); }, GS_NOT_FOUND, {"no gear path"}));
}

TEST_F(Methods, CountsHitsAndABoundedListOfMisses) {
  AddAndBuild(0, TwoGears());
  for (int run = 0; run < 3; ++run) RunSum(0, {4, 32}, {1, 32});
  for (int64_t rows = 2; rows < 72; ++rows) RunSum(0, {rows, 1}, {1, 1});
  RunSum(0, {9, 1}, {1, 1});

  const GraphStatistics statistics = manager_.Statistics(0);
  EXPECT_THAT(statistics.gear_hits, ElementsAre(0, 3));
  EXPECT_EQ(statistics.dynamic_runs, 71);
  ASSERT_EQ(statistics.misses.size(), 64);
  EXPECT_EQ(StrCat(statistics.misses[0].shapes.at(0), statistics.misses[0].shapes.at(1)),
            "[9,1][1,1]");
  EXPECT_EQ(statistics.misses[0].count, 2);
  EXPECT_EQ(statistics.unlisted_misses, 6);
  EXPECT_EQ(statistics.gear_totals.runs, 3);
  EXPECT_EQ(statistics.dynamic_totals.runs, 71);
  EXPECT_EQ(statistics.gear_executors, 1);
  EXPECT_EQ(statistics.dynamic_executors, 1);

  manager_.RemoveGraph(0);
  manager_.AddGraph(0, SumModel(), TwoGears());
  EXPECT_THAT(manager_.Statistics(0).gear_hits, ElementsAre(0, 0));
}

TEST_F(Methods, TrimGivesBackWhatALargeInputLeftCached) {
  manager_.AddGraph(0, SumModel(), TwoGears());
  manager_.Trim(0);
  manager_.BuildGraph(0);
  RunSum(0, {256, 1024}, {1, 1024});
  const gs_executor_statistics before = manager_.Statistics(0).dynamic_totals;
  EXPECT_GE(before.cached_bytes, 1 << 20);
  EXPECT_GE(before.peak_bytes_by_usage[GS_USAGE_NODE_OUTPUT], 1 << 20);
  manager_.Trim(0);
  EXPECT_EQ(manager_.Statistics(0).dynamic_totals.cached_bytes, 0);
  EXPECT_EQ(RunSum(0, {256, 1024}, {1, 1024}), kDynamic);
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), 1);
}

TEST_F(Methods, TheCInterfaceReleasesInputsThenReportsIntoTheCallersMemory) {
  AddAndBuild(0, TwoGears());
  struct Trace {
    std::string events;
    const void* output = nullptr;
  } trace;
  const SumInputs inputs({1, 16}, {1, 16});
  Outputs outputs;
  gs_async_run run{
      .struct_size = sizeof(run),
      .inputs = inputs.views.data(),
      .input_count = 1,
      .outputs = outputs.allocator(),
      .context = &trace,
      .release_inputs = [](void* context) { static_cast<Trace*>(context)->events += "released "; },
      .done =
          [](void* context, gs_status* status, gs_route, const gs_tensor* results, size_t) {
            static_cast<Trace*>(context)->events += OwnedStatus(status) ? "failed" : "done";
            static_cast<Trace*>(context)->output = results ? Data<void>(*results) : nullptr;
          }};
  const auto submit = [&] { Check(manager_.table()->run_graph_async(manager_.get(), 0, &run)); };
  EXPECT_TRUE(Fails(submit, GS_INVALID_ARGUMENT, {"2 inputs"}));
  run.input_count = 2;
  submit();
  run.done = nullptr;
  EXPECT_TRUE(Fails(submit, GS_INVALID_ARGUMENT, {"gs_async_run.done is NULL"}));
  manager_.Finalize();

  EXPECT_EQ(trace.events, "released done");
  EXPECT_EQ(trace.output, outputs[0].bytes().data());
  EXPECT_TRUE(inputs.Gave(outputs[0]));
}

TEST_F(Methods, AFailedAsynchronousRunReportsOnceWithNoOutputs) {
  AddAndBuild(0, TwoGears());
  const SumInputs inputs({1, 16}, {1, 17});
  int calls = 0;
  manager_.RunGraphAsync(0, inputs.views, [&](OwnedStatus status, gs_route route, auto outputs) {
    ++calls;
    EXPECT_TRUE(Fails([&] { Check(status.release()); }, GS_INVALID_ARGUMENT, {"add_rows"}));
    EXPECT_EQ(GearOf(route), kDynamic);
    EXPECT_TRUE(outputs.empty());
  });
  manager_.Finalize();
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace gs::hybrid
