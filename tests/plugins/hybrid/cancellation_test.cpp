// A caller, or the host, ends a run between its launches.
#include <future>

#include "fixture.hpp"
#include "gearshift/embed.h"

namespace gs::hybrid {
namespace {

// Says yes from some question on.
struct Countdown {
  static int32_t Ask(void* self) { return static_cast<Countdown*>(self)->noes-- <= 0 ? 1 : 0; }

  int noes;
  gs_run_memory memory{.struct_size = sizeof(memory), .is_cancelled = Ask, .cancel_context = this};
};

class Cancelling : public HybridTest, public ::testing::WithParamInterface<const char*> {
 protected:
  static constexpr int kDepth = 6;

  // Two independent branches of large launches, with a gear for 256 rows.
  void SetUp() override {
    ModelBuilder model;
    std::vector<std::string> ends(2, model.Input("x", {"rows", 128}));
    uint32_t seed = 0;
    for (std::string& end : ends) {
      for (int layer = 0; layer < kDepth; ++layer) {
        const std::string weight = model.Constant(Tensor::Random({128, 128}, ++seed));
        end = model.Op("Softmax", {model.Op("MatMul", {end, weight})});
      }
    }
    model.Output(model.Op("Add", ends));
    manager_.AddGraph(
        0, Save(model),
        {{"gears", "rows=256"}, {"ge.compileHybridMode", "1"}, {"streams", GetParam()}});
    manager_.BuildGraph(0);
  }

  std::vector<float> Run(const Tensor& input, const gs_run_memory& memory) {
    const gs_tensor view = input.view();
    Outputs outputs;
    manager_.RunGraphIn(0, {&view, 1}, memory, outputs.allocator());
    const auto values = outputs[0].values<float>();
    return {values.begin(), values.end()};
  }

  const gs_run_memory plain_{.struct_size = sizeof(gs_run_memory)};
};
INSTANTIATE_TEST_SUITE_P(Streams, Cancelling, ::testing::Values("1", "2"));

TEST_P(Cancelling, ARunEndsAtAnyLaunchAndTheNextIsRight) {
  for (const int64_t rows : {256, 257}) {
    const Tensor input = Tensor::Random({rows, 128}, 1);
    const std::vector<float> expected = Run(input, plain_);
    const uint64_t live_bytes = manager_.Statistics(0).dynamic_totals.live_bytes;
    for (int noes = 0; noes <= 2 * kDepth; noes += 3) {
      Countdown countdown{noes};
      EXPECT_TRUE(Fails([&] { Run(input, countdown.memory); }, GS_CANCELLED, {"cancelled"}));
      EXPECT_EQ(countdown.noes, -1) << "the first yes must end it";
    }
    EXPECT_EQ(manager_.Statistics(0).dynamic_totals.live_bytes, live_bytes);
    Countdown never{1000};
    EXPECT_EQ(Run(input, never.memory), expected);
  }
}

TEST_P(Cancelling, AnAsynchronousRunReportsIt) {
  const Tensor input = Tensor::Random({256, 128}, 1);
  const gs_tensor view = input.view();
  Countdown countdown{2};
  std::promise<gs_code> code;
  const auto done = [&](OwnedStatus status, gs_route, auto) {
    code.set_value(status ? status->code : 0);
  };
  manager_.RunGraphAsync(0, {&view, 1}, done, {}, &countdown.memory);
  EXPECT_EQ(code.get_future().get(), GS_CANCELLED);
  manager_.Finalize();
}

TEST_P(Cancelling, TheHostEndsRunsToo) {
  const Tensor input = Tensor::Random({256, 128}, 1);
  gs_host_set_cancelled(host_.table(), 1);
  EXPECT_TRUE(Fails([&] { Run(input, plain_); }, GS_CANCELLED, {"interrupted"}));
  gs_host_set_cancelled(host_.table(), 0);
  EXPECT_EQ(Run(input, plain_).size(), 256 * 128);
}

}  // namespace
}  // namespace gs::hybrid
