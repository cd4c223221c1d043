// The runs of a model with state start in the order in which they were submitted.
#include <future>
#include <numeric>

#include "fixture.hpp"

namespace gs::hybrid {
namespace {

class StateOrder : public HybridTest {
 protected:
  // A run tells of its start when it asks for its output.
  struct Step {
    StateOrder* test;
    size_t number;
    std::array<float, 2> output{};
  };

  void SetUp() override {
    ModelBuilder model;
    const std::string state = model.Node(
        {.op = "State", .attributes = {{"shape", Sizes{1}}, {"dtype", 1}}, .domain = "gearshift"});
    model.Output(model.Op("Add", {model.Input("x", {"rows"}), state}));
    manager_.AddGraph(0, Save(model), {{"gears", "rows=1"}});
    manager_.BuildGraph(0);
    for (size_t number = 0; number < kSteps; ++number) steps_.push_back({this, number});
  }
  void TearDown() override { manager_.Finalize(); }

  gs_output_allocator AllocatorOf(size_t number) {
    return {&steps_[number], [](void* context, size_t, gs_type, const gs_shape*, size_t) -> void* {
              Step& step = *static_cast<Step*>(context);
              if (step.number == 0) step.test->first_may_end_.get_future().wait();
              step.test->started_.push_back(step.number);
              return step.output.data();
            }};
  }

  // Steps go to the gear and to the fallback in turn.
  std::span<const gs_tensor> InputOf(size_t number) const { return {&views_[number % 2], 1}; }
  void Run(size_t number) { manager_.RunGraph(0, InputOf(number), AllocatorOf(number)); }
  void Submit(size_t number, const std::function<void()>& then = [] {}) {
    const auto done = [then](OwnedStatus status, gs_route, auto) {
      EXPECT_EQ(status, nullptr);
      then();
    };
    manager_.RunGraphAsync(0, InputOf(number), done, AllocatorOf(number));
  }

  static constexpr size_t kSteps = 500;
  const Tensor one_ = Tensor::Random({1}, 1);
  const Tensor two_ = Tensor::Random({2}, 2);
  const std::array<gs_tensor, 2> views_{one_.view(), two_.view()};
  std::vector<Step> steps_;
  std::vector<size_t> started_;
  std::promise<void> first_may_end_;
};

TEST_F(StateOrder, HoldsForQueuedAndSynchronousRunsOnBothPaths) {
  EXPECT_EQ(manager_.Info(0).state_count, 1);
  first_may_end_.set_value();
  for (size_t number = 0; number < kSteps; ++number) {
    number % 50 == 49 ? Run(number) : Submit(number);
  }
  std::vector<size_t> expected(kSteps);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(started_, expected);
}

TEST_F(StateOrder, ACancelledRunLeavesTheLine) {
  Submit(0);
  Submit(1);
  const gs_run_memory cancelled{.struct_size = sizeof(cancelled),
                                .is_cancelled = [](void*) { return 1; }};
  EXPECT_TRUE(
      Fails([&] { manager_.RunGraphIn(0, InputOf(2), cancelled, AllocatorOf(2)); }, GS_CANCELLED));
  first_may_end_.set_value();
  Run(3);
  EXPECT_THAT(started_, ElementsAre(0, 1, 3));
}

TEST_F(StateOrder, ACallbackMayRunTheModelButNotWaitForAWorker) {
  std::promise<void> ended;
  Submit(1, [&] {
    Run(2);
    Submit(0);
    EXPECT_TRUE(Fails([&] { Run(3); }, GS_FAILED_PRECONDITION, {"asynchronous"}));
    first_may_end_.set_value();
    ended.set_value();
  });
  ended.get_future().wait();
  Run(4);
  EXPECT_THAT(started_, ElementsAre(1, 2, 0, 4));
}

}  // namespace
}  // namespace gs::hybrid
