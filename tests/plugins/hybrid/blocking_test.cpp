// What the manager does while a build or a run is held up.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>

#include "stand_in_fixture.hpp"

namespace gs::hybrid {
namespace {

// Holds the calls that reach it until it is opened.
class Gate {
 public:
  void Pass() {
    std::unique_lock lock(mutex_);
    ++arrivals_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return open_; });
  }
  void AwaitArrivals(int count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return arrivals_ >= count; });
  }
  void Open() {
    const std::lock_guard lock(mutex_);
    open_ = true;
    changed_.notify_all();
  }
  int arrivals() {
    const std::lock_guard lock(mutex_);
    return arrivals_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrivals_ = 0;
  bool open_ = false;
};

class Blocking : public StandInTest {
 protected:
  void Hold(Call held) {
    stand_in_.before = [this, held](Call call, const std::string&) -> gs_status* {
      if (call == held) gate_.Pass();
      return nullptr;
    };
  }

  static std::future<void> Start(std::function<void()> body) {
    return std::async(std::launch::async, std::move(body));
  }

  // Correct code never finishes here, however long the wait; it only gives wrong code its chance.
  static bool IsHeldUp(const std::future<void>& call) {
    return call.wait_for(std::chrono::milliseconds(30)) == std::future_status::timeout;
  }

  void Submit(const SumInputs& inputs, int gear) {
    manager_.RunGraphAsync(0, inputs.views, [this, gear](OwnedStatus status, gs_route route, auto) {
      EXPECT_EQ(status, nullptr);
      EXPECT_EQ(GearOf(route), gear);
      ++callbacks_;
    });
  }

  Gate gate_;
  std::atomic<int> callbacks_ = 0;
};

TEST_F(Blocking, NoRunWaitsForAnAutomaticGear) {
  manager_.AddGraph(0, "copy.onnx", TwoGears({{"auto_gears", "1"}}));
  manager_.BuildGraph(0);
  Hold(Call::kCompile);
  for (int run = 0; run < 2; ++run) RunCopy(miss_);
  gate_.AwaitArrivals(1);
  for (int run = 0; run < 200; ++run) EXPECT_EQ(RunCopy(miss_), kDynamic);
  EXPECT_TRUE(manager_.Statistics(0).is_shifting);
  gate_.Open();
  EXPECT_EQ(SettledStatistics(manager_).gears_built, 1);
  EXPECT_EQ(RunCopy(miss_), 2);
  EXPECT_EQ(manager_.Statistics(0).added_gears.at(0).hits, 1);
}

TEST_F(Blocking, ShapesWhoseGearCannotBeBuiltStayOnTheFallback) {
  manager_.AddGraph(0, "copy.onnx", TwoGears({{"auto_gears", "1"}}));
  manager_.BuildGraph(0);
  std::atomic<int> attempts = 0;
  stand_in_.before = [&](Call call, const std::string&) -> gs_status* {
    if (call != Call::kLoad) return nullptr;
    ++attempts;
    return gs_status_new(GS_OUT_OF_MEMORY, "no room");
  };
  for (int run = 0; run < 200; ++run) EXPECT_EQ(RunCopy(miss_), kDynamic);
  EXPECT_EQ(SettledStatistics(manager_).gears_built, 0);
  EXPECT_EQ(attempts, 1);
  EXPECT_THAT(host_.log(), HasSubstr("stay on the fallback: no room"));
}

TEST_F(Blocking, BothGraphsBuildAtOnceAndOverlappingCallsShareTheBuild) {
  Add();
  Hold(Call::kCompile);
  auto first = Start([&] { manager_.BuildGraph(0); });
  gate_.AwaitArrivals(2);
  auto second = Start([&] { manager_.BuildGraph(0); });
  EXPECT_TRUE(IsHeldUp(second));
  EXPECT_TRUE(manager_.NeedsRebuild(0));
  Add(1);
  gate_.Open();
  first.get();
  second.get();
  EXPECT_EQ(gate_.arrivals(), 2);
  EXPECT_EQ(RunCopy(hit_), 1);
}

TEST_F(Blocking, EveryCallThatSharesAFailedBuildFails) {
  Add();
  stand_in_.before = [&](Call, const std::string&) {
    gate_.Pass();
    return gs_status_new(GS_UNSUPPORTED, "injected");
  };
  const auto build = [&] {
    EXPECT_TRUE(Fails([&] { manager_.BuildGraph(0); }, GS_UNSUPPORTED, {"injected"}));
  };
  const auto first = Start(build);
  gate_.AwaitArrivals(2);
  const auto second = Start(build);
  EXPECT_TRUE(IsHeldUp(second));
  gate_.Open();
  first.wait();
}

TEST_F(Blocking, ABuildOfAReplacedModelIsNotPublished) {
  Add();
  Hold(Call::kCompile);
  auto build = Start([&] { manager_.BuildGraph(0); });
  gate_.AwaitArrivals(2);
  manager_.ReplaceModel(0, "copy.onnx");
  gate_.Open();
  build.get();
  EXPECT_TRUE(manager_.NeedsRebuild(0));
  EXPECT_EQ(stand_in_.live_objects, 1);
}

TEST_F(Blocking, OfTwoAddsOfOneIdOneWins) {
  Hold(Call::kOpen);
  std::atomic<int> refusals = 0;
  const auto add = [&] { refusals += Fails([&] { Add(); }, GS_ALREADY_EXISTS) ? 1 : 0; };
  auto first = Start(add);
  auto second = Start(add);
  gate_.AwaitArrivals(2);
  gate_.Open();
  first.get();
  second.get();
  EXPECT_EQ(refusals, 1);
  EXPECT_EQ(stand_in_.live_objects, 1);
}

TEST_F(Blocking, RemovalFreesTheIdWhileAHundredRunsAreInFlight) {
  Add();
  manager_.BuildGraph(0);
  Hold(Call::kRun);
  for (int run = 0; run < 100; ++run) Submit(hit_, 1);
  gate_.AwaitArrivals(3);
  EXPECT_EQ(manager_.Statistics(0).gear_executors, 3);

  manager_.RemoveGraph(0);
  EXPECT_TRUE(Fails([&] { Submit(hit_, 1); }, GS_NOT_FOUND));
  manager_.AddGraph(0, "copy.onnx", TwoGears({{"ge.dynamicDims", "2,32,32"}}));
  manager_.BuildGraph(0);
  EXPECT_EQ(callbacks_, 0);
  gate_.Open();
  EXPECT_EQ(RunCopy(hit_), kDynamic);
  EXPECT_EQ(RunCopy(miss_), 0);
  manager_.Finalize();
  EXPECT_EQ(callbacks_, 100);
}

TEST_F(Blocking, AsynchronousWorkUsesNoMoreExecutorsThanWorkers) {
  Add();
  manager_.BuildGraph(0);
  Hold(Call::kRun);
  for (int run = 0; run < 50; ++run) Submit(miss_, kDynamic);
  gate_.AwaitArrivals(3);
  gate_.Open();
  gate_.AwaitArrivals(50);
  EXPECT_EQ(manager_.Statistics(0).dynamic_executors, 3);
}

TEST_F(Blocking, AFullQueueHoldsUpItsCallerButNotACallback) {
  GraphManager narrow(host_, {{"workers", "1"}, {"queue_length", "2"}});
  narrow.AddGraph(0, "copy.onnx", TwoGears());
  narrow.BuildGraph(0);
  Hold(Call::kRun);
  const auto submit = [&] {
    narrow.RunGraphAsync(0, hit_.views, [&](OwnedStatus, gs_route, auto) { ++callbacks_; });
  };
  std::promise<void> submitted;
  narrow.RunGraphAsync(0, hit_.views, [&](OwnedStatus, gs_route, auto) {
    for (int run = 0; run < 5; ++run) submit();
    submitted.set_value();
  });
  submit();
  submit();
  auto third = Start(submit);
  EXPECT_TRUE(IsHeldUp(third));
  gate_.Open();
  third.get();
  submitted.get_future().wait();
  narrow.Finalize();
  EXPECT_EQ(callbacks_, 8);
}

// ThreadSanitizer cannot follow a child of several threads that starts more.
#ifndef __SANITIZE_THREAD__
// True if the body returned in a child, with no failure.
bool PassesInAChild(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    body();
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_F(Blocking, AForkWaitsForAGearThatIsBeingBuiltAndTheChildBuildsItsOwn) {
  manager_.AddGraph(0, "copy.onnx", TwoGears({{"auto_gears", "1"}}));
  manager_.BuildGraph(0);
  Hold(Call::kCompile);
  for (int run = 0; run < 2; ++run) RunCopy(miss_);
  gate_.AwaitArrivals(1);
  auto forking = Start([&] {
    EXPECT_TRUE(PassesInAChild([&] {
      stand_in_.before = nullptr;
      EXPECT_EQ(RunCopy(miss_), 2);
      const SumInputs other({3, 32}, {1, 32});
      for (int run = 0; run < 2; ++run) RunCopy(other);
      SettledStatistics(manager_);
      EXPECT_EQ(RunCopy(other), 3);
      manager_.Finalize();
    }));
  });
  EXPECT_TRUE(IsHeldUp(forking));
  gate_.Open();
}

TEST_F(Blocking, AForkedChildLeavesTheRunsUnderWayToItsParent) {
  Add();
  manager_.BuildGraph(0);
  Hold(Call::kRun);
  for (int run = 0; run < 10; ++run) Submit(hit_, 1);
  auto run = Start([&] { RunCopy(miss_); });
  gate_.AwaitArrivals(4);
  EXPECT_TRUE(PassesInAChild([&] {
    stand_in_.before = nullptr;
    EXPECT_EQ(RunCopy(miss_), kDynamic);
    Submit(hit_, 1);
    manager_.Finalize();
    EXPECT_EQ(callbacks_, 1);
  }));
  gate_.Open();
  run.get();
  manager_.Finalize();
  EXPECT_EQ(callbacks_, 10);
}

TEST_F(Blocking, AForkWaitsForABuild) {
  Add();
  Hold(Call::kCompile);
  const auto build = Start([&] { manager_.BuildGraph(0); });
  gate_.AwaitArrivals(2);
  const auto forking = Start([&] { EXPECT_TRUE(PassesInAChild([&] { RunCopy(hit_); })); });
  EXPECT_TRUE(IsHeldUp(forking));
  gate_.Open();
  build.wait();
}
#endif

TEST_F(Blocking, FinalizeWaitsForBuildsAndRuns) {
  Add(0);
  Add(1);
  manager_.BuildGraph(0);
  stand_in_.before = [&](Call, const std::string&) -> gs_status* {
    gate_.Pass();
    return nullptr;
  };
  Submit(hit_, 1);
  auto run = Start([&] { EXPECT_EQ(RunCopy(miss_), kDynamic); });
  auto build = Start([&] { manager_.BuildGraph(1); });
  gate_.AwaitArrivals(4);
  const auto finalize = [&] {
    manager_.Finalize();
    EXPECT_EQ(callbacks_, 1);
    EXPECT_EQ(stand_in_.live_objects, 0);
  };
  const auto first = Start(finalize);
  const auto second = Start(finalize);
  EXPECT_TRUE(IsHeldUp(first));
  EXPECT_TRUE(IsHeldUp(second));
  gate_.Open();
  run.get();
  build.get();
}

TEST_F(Blocking, ACallbackMayUseTheManagerButNotFinalizeIt) {
  Add();
  manager_.BuildGraph(0);
  manager_.RunGraphAsync(0, hit_.views, [&](OwnedStatus, gs_route, auto outputs) {
    EXPECT_EQ(RunCopy(miss_), kDynamic);
    Submit(hit_, 1);
    EXPECT_TRUE(Fails([&] { manager_.Finalize(); }, GS_FAILED_PRECONDITION, {"callback"}));
    manager_.RemoveGraph(0);
    EXPECT_EQ(Tensor(outputs[0]).values<float>(), hit_.tensors[0].values<float>());
    gate_.Open();
  });
  gate_.Pass();
  manager_.Finalize();
  EXPECT_EQ(callbacks_, 1);
}

TEST_F(Blocking, ASynchronousRunCannotFinalizeItsManagerEither) {
  Add();
  manager_.BuildGraph(0);
  stand_in_.before = [&](Call, const std::string&) { return Guard([&] { manager_.Finalize(); }); };
  EXPECT_TRUE(Fails([&] { RunCopy(hit_); }, GS_FAILED_PRECONDITION, {"callback"}));
}

}  // namespace
}  // namespace gs::hybrid
