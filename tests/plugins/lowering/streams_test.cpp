// Several streams and two backends: overlap, ordering, reuse of memory, notifies and failures.
#include <atomic>
#include <chrono>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "gearshift/cpp/operator.hpp"
#include "session.hpp"

namespace gs::lowering {
namespace {

using namespace std::chrono_literals;

struct LikeFirstInput {
  void Infer(gs::Node node) const { node.SetOutput(0, GS_FLOAT32, node.input(0).shape); }
};

float MixOf(float a, float b) { return a / 2 - b / 4 + 1; }

// Dawdles before it reads, so that a missing wait or an early reuse of memory shows. It refuses a
// first element that equals its attribute `poison`.
struct SlowMix {
  explicit SlowMix(gs::Node node) : poison(node.Float("poison", -1000)) {}
  void Run(const Launch& launch) const {
    thread_local std::minstd_rand random(std::hash<std::thread::id>()(std::this_thread::get_id()));
    if (random() % 8 == 0) std::this_thread::sleep_for(1us * (random() % 100));
    const auto a = Elements<const float>(launch.input(0));
    const auto b = Elements<const float>(launch.input(1));
    Require(a[0] != poison, "it was poisoned");
    for (size_t i = launch.part(); i < a.size(); i += launch.part_count()) {
      Data<float>(launch.output(0))[i] = MixOf(a[i], b[i]);
    }
  }
  float poison;
};

struct DividedMix : SlowMix {
  static constexpr uint64_t kFlags = GS_KERNEL_DIVISIBLE;
  using SlowMix::SlowMix;
};

// Returns only once another launch of it is under way.
struct Rendezvous {
  void Run(const Launch& launch) const {
    static std::atomic<int> arrivals = 0;
    const int awaited = (arrivals++ / 2 + 1) * 2;
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (arrivals < awaited) {
      Require(std::chrono::steady_clock::now() < deadline, "nobody came");
      std::this_thread::yield();
    }
    std::ranges::copy(Elements<const float>(launch.input(0)), Data<float>(launch.output(0)));
  }
};

// Counts its calls, and writes nothing.
struct Visitor {
  static inline int attached = 0;
  static inline int launched = 0;
  void Attach(const Launch&) const { ++attached; }
  void Run(const Launch&) const { ++launched; }
};

void AddStreamProbes(OperatorSet& set) {
  for (const char* op : {"Mix", "DividedMix", "Rendezvous", "Visitor"}) {
    set.AddOperator<LikeFirstInput>("probe", op);
  }
  set.AddKernel<SlowMix>("cpu", "probe", "Mix");
  set.AddKernel<DividedMix>("cpu", "probe", "DividedMix");
  set.AddKernel<Rendezvous>("cpu", "probe", "Rendezvous");
  set.AddKernel<Visitor>("toy", "probe", "Visitor");
}

// The parameter tells whether the model runs on a gear.
class StreamsTest : public LoweringTest, public ::testing::WithParamInterface<bool> {
 protected:
  static constexpr int64_t kLength = 96;

  StreamsTest() : LoweringTest({EXAMPLES_FOLDER}) {
    source_.kernels = &OperatorTable<AddStreamProbes>();
  }

  std::string Probe(const char* op, std::vector<std::string> inputs, const std::string& name = "",
                    std::vector<testing::Attribute> attributes = {}) {
    return model_.Node({op, std::move(inputs), {}, std::move(attributes), "probe", name});
  }

  ProgramHandle Build(std::vector<gs_option> options) {
    return Compile(Open(model_, std::move(options)), GetParam() ? Gears{{{kLength}}} : Gears{});
  }

  // A MatMul that moves each element one place to the front, which is exact on any backend.
  std::string Rotate(const std::string& x) {
    TestTensor matrix = TestTensor::Random({kLength, kLength}, 1);
    std::ranges::fill(matrix.elements<float>(), 0);
    for (int64_t n = 0; n < kLength; ++n)
      matrix.elements<float>()[(n + 1) % kLength * kLength + n] = 1;
    return model_.Op("MatMul", {x, model_.Constant(matrix)});
  }

  // Mixes values at random; the toy backend claims the sums and products. Some are reshaped to a
  // fixed size, so the fallback is a blend of static models and single nodes. Returns what each
  // output must be for this x.
  std::vector<std::vector<float>> WriteRandomGraph(uint32_t seed, const std::vector<float>& x) {
    std::mt19937 random(seed);
    model_ = testing::ModelBuilder();
    std::vector<std::string> names{model_.Input("x", {"n"})};
    std::vector<std::vector<float>> values{x};
    const auto pick = [&] {
      return names.size() - 1 - random() % std::min<size_t>(names.size(), 6);
    };
    for (int i = 0; i < 24; ++i) {
      const size_t a = pick();
      const size_t b = pick();
      std::vector<float> value = values[a];
      if (const auto kind = random() % 12; kind == 0) {
        names.push_back(model_.Op("Reshape", {names[a], model_.Ints({kLength})}));
      } else if (kind == 1) {
        names.push_back(model_.Op("Reshape", {names[a], model_.Op("Shape", {names[0]})}));
      } else if (kind >= 10) {
        names.push_back(Rotate(names[a]));
        std::ranges::rotate(value, value.begin() + 1);
      } else if (kind >= 8) {
        names.push_back(model_.Op("Add", {names[a], names[b]}));
        std::ranges::transform(value, values[b], value.begin(), std::plus());
      } else {
        names.push_back(Probe(kind == 2 ? "DividedMix" : "Mix", {names[a], names[b]}));
        std::ranges::transform(value, values[b], value.begin(), MixOf);
      }
      values.push_back(std::move(value));
    }
    std::vector<std::vector<float>> expected;
    for (size_t i = names.size() - 1; i > 12; i -= 1 + random() % 4) {
      model_.Output(names[i]);
      expected.push_back(values[i]);
    }
    return expected;
  }

  struct Totals {
    size_t events = 0;
    size_t notifies = 0;
    size_t downloads = 0;
  };

  Totals RunRandomGraphs(const char* backend, uint32_t fewest_streams) {
    Totals totals;
    for (uint32_t seed = 0; seed < 50 && !HasFailure(); ++seed) {
      SCOPED_TRACE(StrCat("seed ", seed));
      const auto expected = WriteRandomGraph(seed, x_.values<float>());
      const std::string streams = std::to_string(fewest_streams + seed % 3);
      const ProgramHandle program = Build({{"backend", backend}, {"streams", streams.c_str()}});
      const nlohmann::json entry = Description(program)["entries"][0];
      totals.events += entry["events"].get<size_t>();
      totals.notifies += entry["notifies"].get<size_t>();
      totals.downloads += entry["operators"].value("Download", size_t{0});
      ExpectRepeatedly(Load(program), expected);
    }
    return totals;
  }

  void ExpectRepeatedly(const ExecutorHandle& executor,
                        const std::vector<std::vector<float>>& expected) {
    uint64_t warm_allocations = 0;
    for (int run = 0; run < 20; ++run) {
      // Other inputs in between, so that stale results are wrong ones.
      if (run % 2 == 0) Infer(executor, {TestTensor::Random({kLength}, 2 + run)});
      const std::vector<TestTensor> outputs = Infer(executor, {x_});
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_EQ(outputs[i].values<float>(), expected[i]) << "output " << i;
      }
      if (run == 0) warm_allocations = Statistics(executor).system_allocations;
    }
    EXPECT_EQ(Statistics(executor).system_allocations, warm_allocations);
  }

  testing::ModelBuilder model_;
  const TestTensor x_ = TestTensor::Random({kLength}, 1);
};

TEST_P(StreamsTest, IndependentBranchesOverlap) {
  const std::string x = model_.Input("x", {"n"});
  const std::string left = Probe("Rendezvous", {model_.Op("Neg", {x})});
  model_.Output(model_.Op("Add", {left, Probe("Rendezvous", {model_.Op("Neg", {x})})}));
  const ExecutorHandle executor = Load(Build({{"streams", "2"}}));
  for (int run = 0; run < 3; ++run) {
    EXPECT_EQ(Infer(executor, {x_})[0].values<float>()[5], -2 * x_.values<float>()[5]);
  }
}

TEST_P(StreamsTest, RandomGraphsWithRandomDelaysAreAlwaysRight) {
  const Totals totals = RunRandomGraphs("cpu", 2);
  EXPECT_GT(totals.events, 50);
  EXPECT_GT(totals.notifies, 20);
  EXPECT_EQ(totals.downloads, 0);
}

TEST_P(StreamsTest, RandomGraphsAreAlwaysRightWhenSplitAcrossTwoBackends) {
  const Totals totals = RunRandomGraphs("toy", 1);
  EXPECT_GT(totals.notifies, 50);
  EXPECT_GT(totals.downloads, 100);
}

TEST_P(StreamsTest, ALateFailureOnTheAcceleratorNamesItsNodeAndTheNextRunWorks) {
  const std::string rows = model_.Node({.op = "Cast",
                                        .inputs = {model_.Input("x", {"n"})},
                                        .attributes = {{"to", int64_t{GS_INT64}}}});
  const TestTensor table = TestTensor::Random({5, kLength}, 3);
  const std::string found =
      model_.Node({.op = "Gather", .inputs = {model_.Constant(table), rows}, .name = "lookup"});
  model_.Output(model_.Op("Neg", {Rotate(found)}));
  TestTensor x = x_;
  std::ranges::fill(x.elements<float>(), 2);
  for (const char* streams : {"1", "2"}) {
    const ExecutorHandle executor = Load(Build({{"backend", "toy"}, {"streams", streams}}));
    for (int run = 0; run < 10; ++run) {
      x.elements<float>()[run] = 5;
      EXPECT_EQ(ErrorOf(GS_INVALID_ARGUMENT, [&] { Infer(executor, {x}); }),
                "node 'lookup' (Gather): index 5 is outside 5 rows");
      x.elements<float>()[run] = 2;
      EXPECT_EQ(Infer(executor, {x})[0].values<float>()[0],
                -table.values<float>()[2 * kLength + 1]);
    }
  }
}

TEST_P(StreamsTest, ABackendWithTooFewStreamsRunsOnOne) {
  model_.Output(Rotate(model_.Input("x", {"n"})));
  const auto build = [&](const char* offered) {
    return Build({{"backend", "toy"}, {"streams", "3"}, {"toy.streams", offered}});
  };
  EXPECT_EQ(Description(build("3"))["entries"][0]["notifies"], 2);
  const ProgramHandle program = build("2");
  EXPECT_THAT(watched_.log(), Mentions("3 streams were asked for and 2 can be had"));
  EXPECT_EQ(Description(program)["entries"][0]["notifies"], 0);
  EXPECT_EQ(Infer(Load(program), {x_})[0].values<float>()[0], x_.values<float>()[1]);
}

// It is small and constant, which would otherwise leave it to the dispatcher.
TEST_P(StreamsTest, ANodeThatOnlyTheAcceleratorClaimsRunsThereAndIsAttached) {
  const std::string constant = model_.Constant(TestTensor::Random({4}, 1));
  model_.Output(model_.Op("Neg", {model_.Input("x", {"n"})}));
  model_.Output(Probe("Visitor", {constant}));
  Visitor::attached = Visitor::launched = 0;
  Infer(Load(Build({{"backend", "toy"}})), {x_});
  EXPECT_EQ(Visitor::attached, 1);
  EXPECT_EQ(Visitor::launched, 1);
}

TEST_P(StreamsTest, AFailureOnAnyStreamIsReportedAndTheNextRunWorks) {
  const std::string x = model_.Input("x", {"n"});
  std::vector<std::string> branches;
  for (int i = 0; i < 3; ++i) {
    const std::string first =
        Probe("Mix", {x, x}, StrCat("branch ", i), {{"poison", 7.0F + float(i)}});
    branches.push_back(Probe("Mix", {first, x}));
  }
  model_.Output(Probe("Mix", {Probe("Mix", {branches[1], branches[2]}), branches[0]}));
  const ExecutorHandle executor = Load(Build({{"streams", "3"}}));
  const auto expected = Infer(Load(Build({})), {x_})[0].values<float>();
  const uint64_t idle_bytes = Statistics(executor).live_bytes;
  for (int i = 0; i < 30; ++i) {
    TestTensor poisoned = x_;
    poisoned.elements<float>()[0] = static_cast<float>(7 + i % 3);
    EXPECT_EQ(ErrorOf(GS_INVALID_ARGUMENT, [&] { Infer(executor, {poisoned}); }),
              StrCat("node 'branch ", i % 3, "' (probe.Mix): it was poisoned"));
    EXPECT_EQ(Statistics(executor).live_bytes, idle_bytes);
    ASSERT_EQ(Infer(executor, {x_})[0].values<float>(), expected);
  }
}

TEST_P(StreamsTest, ASingleStreamHasNoSignals) {
  WriteRandomGraph(1, x_.values<float>());
  EXPECT_EQ(Description(Build({{"streams", "2"}}))["entries"][0]["streams"], 2);
  const auto entry = Description(Build({{"streams", "1"}}))["entries"][0];
  EXPECT_EQ(entry["streams"], 1);
  EXPECT_EQ(entry["events"], 0);
  EXPECT_EQ(entry["notifies"], 0);
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { Build({{"streams", "65"}}); }),
              Mentions("65", "64"));
}

INSTANTIATE_TEST_SUITE_P(Paths, StreamsTest, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "Gear" : "Fallback"; });

}  // namespace
}  // namespace gs::lowering
