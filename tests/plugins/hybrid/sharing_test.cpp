// Several threads on one graph of the real compiler and backend. Meant for ThreadSanitizer too.
#include <atomic>
#include <thread>

#include "fixture.hpp"

namespace gs::hybrid {
namespace {

constexpr int kCallers = 4;

void OnEachCaller(const std::function<void(int caller)>& body) {
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) callers.emplace_back(body, caller);
}

class SharedGraph : public HybridTest, public ::testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Threads, SharedGraph, ::testing::Values(1, 2));

TEST_P(SharedGraph, FourCallersGetWhatOneCallerGets) {
  constexpr int kRounds = 6;
  struct Request {
    Tensor input;
    int gear;
    std::vector<float> alone;
  };
  std::vector<Request> requests{{Tensor::Random({1, 8, 64}, 1), 0},
                                {Tensor::Random({2, 48, 64}, 2), 1},
                                {Tensor::Random({3, 5, 64}, 3), kDynamic},
                                {Tensor::Random({2, 41, 64}, 4), kDynamic}};
  const std::string model = Save(TransformerBlock(64));
  const OptionList options{{"gears", "batch=1,sequence=8;batch=2,sequence=48"},
                           {"ge.compileHybridMode", "1"},
                           {"threads", StrCat(GetParam())}};
  manager_.AddGraph(1, model, options);
  manager_.BuildGraph(1);
  for (Request& request : requests) {
    Outputs outputs;
    manager_.RunGraph(1, std::vector{request.input.view()}, outputs.allocator());
    request.alone = outputs[0].values<float>();
  }

  std::atomic<int> checked = 0;
  const auto check = [&checked](const Request& request, gs_route route, const Tensor& output) {
    EXPECT_EQ(GearOf(route), request.gear);
    EXPECT_THAT(output.values<float>(),
                ::testing::Pointwise(::testing::FloatNear(1e-5F), request.alone));
    ++checked;
  };
  manager_.AddGraph(0, model, options);
  OnEachCaller([&](int caller) {
    manager_.BuildGraph(0);
    for (size_t step = 0; step < kRounds * requests.size(); ++step) {
      const Request& request = requests[(caller + step) % requests.size()];
      const std::vector inputs{request.input.view()};
      manager_.RunGraphAsync(0, inputs, [&](OwnedStatus status, gs_route route, auto outputs) {
        ASSERT_EQ(status, nullptr) << status->message;
        check(request, route, Tensor(outputs[0]));
      });
      Outputs outputs;
      const gs_route route = manager_.RunGraph(0, inputs, outputs.allocator());
      check(request, route, outputs[0]);
      EXPECT_LE(manager_.Statistics(0).gear_executors, kCallers + 2);
      if (caller == 0) manager_.Trim(0);
    }
  });

  constexpr int kRunsPerRequest = 2 * kCallers * kRounds;
  const GraphStatistics statistics = manager_.Statistics(0);
  EXPECT_THAT(statistics.gear_hits, ElementsAre(kRunsPerRequest, kRunsPerRequest));
  EXPECT_EQ(statistics.dynamic_runs, 2 * kRunsPerRequest);
  manager_.Finalize();
  EXPECT_EQ(checked, kRunsPerRequest * std::ssize(requests));
}

using Churn = HybridTest;

TEST_F(Churn, RemovalWithAHundredRunsInFlightLosesNone) {
  AddAndBuild(0, TwoGears());
  const SumInputs inputs({4, 32}, {1, 32});
  std::atomic<bool> removed = false;
  std::atomic<int> callbacks = 0;
  for (int run = 0; run < 100; ++run) {
    manager_.RunGraphAsync(0, inputs.views, [&](OwnedStatus status, gs_route route, auto outputs) {
      removed.wait(false);
      ASSERT_EQ(status, nullptr) << status->message;
      EXPECT_EQ(GearOf(route), 1);
      EXPECT_TRUE(inputs.Gave(Tensor(outputs[0])));
      ++callbacks;
    });
  }
  manager_.RemoveGraph(0);
  removed = true;
  removed.notify_all();
  AddAndBuild(0, TwoGears({{"ge.dynamicDims", "2,8,8"}}));
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), kDynamic);
  EXPECT_EQ(RunSum(0, {2, 8}, {1, 8}), 0);
  manager_.Finalize();
  EXPECT_EQ(callbacks, 100);
}

TEST_F(Churn, RunsAreRightOrRefusedWhileTheGraphComesAndGoes) {
  const std::string model = SumModel();
  const OptionList options = TwoGears({{"threads", "1"}});
  std::atomic<int> good_runs = 0;
  std::atomic<bool> finished = false;
  const auto change = [&] {
    // Each state is kept until a run has got through it.
    const auto build_and_serve = [&] {
      manager_.BuildGraph(0);
      good_runs.wait(good_runs);
    };
    for (int round = 0; round < 10; ++round) {
      manager_.AddGraph(0, model, options);
      build_and_serve();
      manager_.ReplaceModel(0, model);
      build_and_serve();
      manager_.SetCompiledFlag(0, false);
      build_and_serve();
      manager_.RemoveGraph(0);
    }
    finished = true;
  };
  const auto run = [&](int rows) {
    while (!finished) {
      const OwnedStatus status(Guard([&] { RunSum(0, {rows, 16}, {1, 16}); }));
      if (status == nullptr) {
        ++good_runs;
        good_runs.notify_all();
      } else {
        EXPECT_THAT(status->code, ::testing::AnyOf(GS_NOT_FOUND, GS_FAILED_PRECONDITION));
      }
      std::this_thread::yield();
    }
  };
  OnEachCaller([&](int caller) { caller == 0 ? change() : run(caller); });
  EXPECT_GE(good_runs, 30);
}

}  // namespace
}  // namespace gs::hybrid
