// Failures injected into each of the compiler's calls.
#include "stand_in_fixture.hpp"

namespace gs::hybrid {
namespace {

class Failure : public StandInTest {
 protected:
  // With no subject, every such call fails.
  void Inject(Call failing, const std::string& failing_subject = "") {
    stand_in_.before = [=](Call call, const std::string& subject) {
      const bool fails = call == failing && (failing_subject.empty() || subject == failing_subject);
      return fails ? gs_status_new(GS_IO_ERROR, "injected") : nullptr;
    };
  }
  void Mend() { stand_in_.before = nullptr; }
};

TEST_F(Failure, AFailedAddLeavesNothingBehind) {
  Inject(Call::kOpen);
  EXPECT_TRUE(Fails([&] { Add(); }, GS_IO_ERROR, {"injected"}));
  Mend();
  // This one fails after the model has been opened.
  EXPECT_TRUE(Fails([&] { manager_.AddGraph(0, "copy.onnx", {{"ge.inputShape", "z:1"}}); },
                    GS_INVALID_ARGUMENT));
  EXPECT_EQ(stand_in_.live_objects, 0);
  Add();
  manager_.BuildGraph(0);
  EXPECT_EQ(RunCopy(hit_), 1);
}

TEST_F(Failure, IfEitherBuildFailsNeitherIsPublished) {
  for (const Call call : {Call::kCompile, Call::kLoad}) {
    for (const auto& graph : OptionList{{"copy", "gear graph 'copy'"},
                                        {"copy_dynamic", "dynamic graph 'copy_dynamic'"},
                                        {"", "gear graph 'copy'"}}) {
      Add();
      Inject(call, graph.first);
      EXPECT_TRUE(Fails([&] { manager_.BuildGraph(0); }, GS_IO_ERROR, {graph.second, "injected"}));
      EXPECT_EQ(stand_in_.live_objects, 1) << "only the model";
      EXPECT_FALSE(manager_.GetCompiledFlag(0));
      EXPECT_TRUE(Fails([&] { manager_.SetCompiledFlag(0, true); }, GS_FAILED_PRECONDITION));
      EXPECT_TRUE(Fails([&] { RunCopy(hit_); }, GS_FAILED_PRECONDITION));
      Mend();
      manager_.BuildGraph(0);
      EXPECT_EQ(RunCopy(hit_), 1);
      EXPECT_EQ(RunCopy(miss_), kDynamic);
      manager_.RemoveGraph(0);
      EXPECT_EQ(stand_in_.live_objects, 0);
    }
  }
}

TEST_F(Failure, AFailedGearIsNotRetriedOnTheFallback) {
  Add();
  manager_.BuildGraph(0);
  Inject(Call::kRun, "copy");
  EXPECT_TRUE(Fails([&] { RunCopy(hit_); }, GS_IO_ERROR, {"injected"}));
  Mend();
  EXPECT_EQ(RunCopy(hit_), 1);
  const GraphStatistics statistics = manager_.Statistics(0);
  EXPECT_EQ(statistics.dynamic_totals.runs, 0);
  EXPECT_EQ(statistics.gear_executors, 1) << "the executor went back to its pool";
}

TEST_F(Failure, AFailedExtraExecutorFailsOnlyItsOwnRun) {
  Add();
  manager_.BuildGraph(0);
  stand_in_.before = [&](Call call, const std::string&) -> gs_status* {
    if (call == Call::kLoad) return gs_status_new(GS_OUT_OF_MEMORY, "injected");
    // A run inside a run finds the only executor taken.
    EXPECT_TRUE(Fails([&] { RunCopy(hit_); }, GS_OUT_OF_MEMORY));
    return nullptr;
  };
  EXPECT_EQ(RunCopy(hit_), 1);
  EXPECT_EQ(manager_.Statistics(0).gear_executors, 1);
}

TEST_F(Failure, LoweringOpensOneModelAndNeverSeesTheShapeOptions) {
  std::vector<std::string> opened;
  stand_in_.before = [&](Call call, const std::string& subject) -> gs_status* {
    if (call == Call::kOpen) opened.push_back(subject);
    return nullptr;
  };
  manager_.AddGraph(0, "copy.onnx", TwoGears({{"threads", " 2 "}}));
  manager_.BuildGraph(0);
  EXPECT_THAT(opened, ElementsAre("threads=2;fixed_programs=1;"));
}

}  // namespace
}  // namespace gs::hybrid
