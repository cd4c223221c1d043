// What a warm run leaves undone, and how many copies of the weights there are.
#include <malloc.h>

#include "fixture.hpp"
#include "support/heap_counter.hpp"

namespace gs::hybrid {
namespace {

using testing::HeapCounter;

class Memory : public HybridTest {
 protected:
  void SetUp() override {
    if (!HeapCounter::available()) GTEST_SKIP() << "a sanitizer has replaced malloc";
  }

  void Build(const ModelBuilder& model, const std::string& gears, int threads = 1) {
    const std::string path = Save(model);
    const HeapCounter counter;
    manager_.AddGraph(
        0, path, {{"gears", gears}, {"ge.compileHybridMode", "1"}, {"threads", StrCat(threads)}});
    manager_.BuildGraph(0);
    EXPECT_GT(counter.allocations(), 100) << "the counter must see into plugins";
  }

  uint64_t AllocationsOfWarmRuns(const Tensor& input, int gear) {
    const gs_tensor view = input.view();
    const auto run = [&] { return manager_.RunGraph(0, {&view, 1}, outputs_.allocator()); };
    for (int warm_up = 0; warm_up < 2; ++warm_up) EXPECT_EQ(GearOf(run()), gear);
    const HeapCounter counter;
    for (int repeat = 0; repeat < 20; ++repeat) run();
    return counter.allocations();
  }

  Outputs outputs_;
};

class MemoryOnThreads : public Memory, public ::testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Threads, MemoryOnThreads, ::testing::Values(1, 2));

TEST_P(MemoryOnThreads, AGearInfersNoShapeAndAllocatesNothing) {
  Build(TransformerBlock(128), "batch=1,sequence=16;batch=2,sequence=96", GetParam());
  EXPECT_EQ(AllocationsOfWarmRuns(Tensor::Random({1, 16, 128}, 1), 0), 0);
  EXPECT_EQ(AllocationsOfWarmRuns(Tensor::Random({2, 96, 128}, 1), 1), 0);
  AllocationsOfWarmRuns(Tensor::Random({1, 5, 128}, 1), kDynamic);

  const GraphStatistics statistics = manager_.Statistics(0);
  EXPECT_EQ(statistics.gear_totals.runs, 44);
  EXPECT_EQ(statistics.gear_totals.shape_inferences, 0);
  EXPECT_GT(statistics.dynamic_totals.shape_inferences, 0);
}

TEST_P(MemoryOnThreads, RoutingThatDependsOnDataStaysInsideTheGear) {
  ModelBuilder model;
  const std::string x = model.Input("x", {"tokens", 64});
  const std::string logits = model.Op("MatMul", {x, model.Constant(Tensor::Random({64, 6}, 1))});
  model.Output(model.Node({.op = "MoE",
                           .inputs = {x, logits, model.Constant(Tensor::Random({6, 96, 64}, 2)), "",
                                      model.Constant(Tensor::Random({6, 64, 96}, 3))},
                           .attributes = {{"k", 2}},
                           .domain = "com.microsoft"}));
  Build(model, "tokens=50", GetParam());
  for (const uint32_t seed : {4, 5}) {
    EXPECT_EQ(AllocationsOfWarmRuns(Tensor::Random({50, 64}, seed), 0), 0);
  }
  EXPECT_EQ(manager_.Statistics(0).gear_totals.shape_inferences, 0);
}

TEST_F(Memory, AChainOfAddsAllocatesNothingOnEitherPath) {
  ModelBuilder model;
  const std::string x = model.Input("x", {"n"});
  std::string sum = x;
  for (int link = 0; link < 1000; ++link) sum = model.Op("Add", {sum, x});
  model.Output(sum, GS_FLOAT32);
  Build(model, "n=1");
  EXPECT_EQ(AllocationsOfWarmRuns(Tensor::Of<float>({1}, {2}), 0), 0);
  EXPECT_THAT(outputs_[0].values<float>(), ElementsAre(2002));
  EXPECT_EQ(manager_.Statistics(0).gear_totals.shape_inferences, 0);

  manager_.RemoveGraph(0);
  Build(model, "n=2");
  EXPECT_EQ(AllocationsOfWarmRuns(Tensor::Of<float>({1}, {3}), kDynamic), 0);
  EXPECT_THAT(outputs_[0].values<float>(), ElementsAre(3003));
}

class Weights : public Memory {
 protected:
  static constexpr int64_t kMebibyte = 1 << 20;
  static constexpr int64_t kWeightBytes = 100 * kMebibyte;

  struct Held {
    int64_t reported = 0;
    int64_t resident = 0;
    int64_t anonymous = 0;  // Resident, and not a mapped file's page that the system can drop.
  };

  static int64_t StatusBytes(const std::string& key) {
    const std::string status = testing::ReadFile("/proc/self/status");
    return std::stoll(status.substr(status.find(key) + key.size())) * 1024;
  }

  // Applies op to x[batch,row...] and each weight in turn, on eight gears and the fallback.
  Held RunEverywhere(const std::string& op, const Sizes& row, const Sizes& weight) {
    std::string path;
    {
      ModelBuilder model;
      testing::Dims dims = testing::FixedDims(row);
      dims.insert(dims.begin(), "batch");
      std::string h = model.Input("x", dims);
      const auto count = kWeightBytes / ByteSize(GS_FLOAT32, MakeShape(weight));
      for (uint32_t seed = 0; seed < count; ++seed) {
        h = model.Op(op, {h, model.Constant(Tensor::Random(weight, seed, 0.05F))});
      }
      model.Output(h, GS_FLOAT32);
      path = Save(model);
    }
    malloc_trim(0);  // Or a copy could hide in memory that the builder has freed.
    const Held before{0, StatusBytes("VmRSS:"), StatusBytes("RssAnon:")};

    std::string gears;
    for (int batch = 1; batch <= 8; ++batch) gears += StrCat("batch=", batch, ';');
    manager_.AddGraph(0, path, {{"gears", gears}, {"ge.compileHybridMode", "1"}});
    manager_.BuildGraph(0);
    for (int batch = 1; batch <= 9; ++batch) {
      Sizes sizes = row;
      sizes.insert(sizes.begin(), batch);
      const std::vector inputs{Tensor::Random(sizes, 1)};
      EXPECT_EQ(GearOf(manager_.RunGraph(0, Views(inputs), outputs_.allocator())),
                batch <= 8 ? batch - 1 : kDynamic);
    }
    const GraphStatistics statistics = manager_.Statistics(0);
    EXPECT_EQ(statistics.gear_totals.weight_bytes, statistics.dynamic_totals.weight_bytes);
    const Held held{static_cast<int64_t>(statistics.gear_totals.weight_bytes),
                    StatusBytes("VmRSS:") - before.resident,
                    StatusBytes("RssAnon:") - before.anonymous};
    RecordProperty("reported_mib", StrCat(held.reported / kMebibyte));
    RecordProperty("resident_mib", StrCat(held.resident / kMebibyte));
    RecordProperty("anonymous_mib", StrCat(held.anonymous / kMebibyte));
    return held;
  }

  static auto IsOneCopy() {
    return ::testing::AllOf(::testing::Ge(kWeightBytes * 9 / 10),
                            ::testing::Le(kWeightBytes * 14 / 10));
  }
};

TEST_F(Weights, EightGearsAndTheFallbackHoldOneCopyOfUnpackedWeights) {
  const Held held = RunEverywhere("Add", {64, 1024}, {64, 1024});
  EXPECT_LE(held.reported, kWeightBytes);
  EXPECT_THAT(held.resident, IsOneCopy());
}

TEST_F(Weights, EightGearsAndTheFallbackHoldOneCopyOfPackedWeights) {
  const Held held = RunEverywhere("MatMul", {1024}, {1024, 1024});
  EXPECT_THAT(held.reported, IsOneCopy());
  EXPECT_THAT(held.resident, IsOneCopy());
}

}  // namespace
}  // namespace gs::hybrid
