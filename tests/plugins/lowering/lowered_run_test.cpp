// What Main does: static models, planned memory, outputs, and failures in the middle of a run.
#include <nlohmann/json.hpp>

#include "interface.hpp"
#include "session.hpp"

namespace gs::lowering {
namespace {

class LoweredRunTest : public LoweringTest {
 protected:
  static constexpr int64_t kMebibyte = 1 << 20;
  static constexpr int64_t kFloatsPerMebibyte = kMebibyte / sizeof(float);

  // With an even count, the output equals the input.
  static testing::ModelBuilder Negations(int count) {
    testing::ModelBuilder model;
    std::string x = model.Input("x", {"n"});
    for (int i = 0; i < count; ++i) x = model.Op("Neg", {x});
    model.Output(x);
    return model;
  }

  static void ExpectIdentity(const ExecutorHandle& executor, int64_t size, size_t entry = 0) {
    const TestTensor x = TestTensor::Random({size}, 1);
    EXPECT_TRUE(Infer(executor, {x}, entry)[0].values<float>() == x.values<float>());
  }
};

TEST_F(LoweredRunTest, StaticModelsShareTheLargestWorkspaceAndNeitherInferNorAllocate) {
  const std::vector<int64_t> sizes{kFloatsPerMebibyte, 4 * kFloatsPerMebibyte,
                                   2 * kFloatsPerMebibyte};
  const ExecutorHandle executor =
      Load(Compile(Open(Negations(2)), {{{sizes[0]}}, {{sizes[1]}}, {{sizes[2]}}}));
  for (size_t gear = 0; gear < sizes.size(); ++gear) ExpectIdentity(executor, sizes[gear], gear);

  EXPECT_EQ(watched_.live_bytes, 4 * kMebibyte);
  const gs_executor_statistics statistics = Statistics(executor);
  EXPECT_EQ(statistics.shape_inferences, 0);
  EXPECT_EQ(statistics.pool_allocations, 0);
  EXPECT_EQ(statistics.peak_bytes_by_usage[GS_USAGE_WORKSPACE], 4 * kMebibyte);
}

TEST_F(LoweredRunTest, AChainNeedsOnlyTwoTensorsAtATime) {
  const ModelHandle model = Open(Negations(50));
  EXPECT_EQ(Description(Compile(model, {{{1024}}}))["workspace_bytes"], 2 * 4096);
  const ExecutorHandle dynamic = Load(Compile(model));
  ExpectIdentity(dynamic, 1024);
  EXPECT_EQ(Statistics(dynamic).peak_bytes, 2 * 4096);
  EXPECT_EQ(Statistics(dynamic).live_bytes, 0);
}

TEST_F(LoweredRunTest, ARepeatedShapeIsNeitherInferredNorAllocatedAgain) {
  const ExecutorHandle executor = Load(Compile(Open(Negations(4))));
  ExpectIdentity(executor, 100000);
  const size_t allocations = watched_.allocations;
  ExpectIdentity(executor, 100000);
  EXPECT_EQ(Statistics(executor).shape_inferences, 4);
  for (const int64_t size : {7, 0, 1, 7, 100000, 2, 3, 4, 5, 6, 8, 9, 10, 7}) {
    ExpectIdentity(executor, size);
  }
  EXPECT_EQ(watched_.allocations, allocations);
}

TEST_F(LoweredRunTest, TrimGivesBackWhatAHugeInputTook) {
  const ExecutorHandle executor = Load(Compile(Open(Negations(4))));
  ExpectIdentity(executor, 4 * kFloatsPerMebibyte);
  EXPECT_EQ(Statistics(executor).cached_bytes, 8 * kMebibyte);
  kInterface.trim(executor.get());
  EXPECT_EQ(Statistics(executor).cached_bytes, 0);
  EXPECT_EQ(watched_.live_bytes, 0);
  ExpectIdentity(executor, 5);
}

TEST_F(LoweredRunTest, TheMemoryLimitFailsOnlyTheRunThatPassesIt) {
  const ExecutorHandle executor =
      Load(Compile(Open(Negations(4), {{"memory_limit_bytes", "4194304"}})));
  ExpectIdentity(executor, kFloatsPerMebibyte);
  ExpectIdentity(executor, 2 * kFloatsPerMebibyte);  // Only if the smaller blocks are given up.
  EXPECT_THAT(ErrorOf(GS_OUT_OF_MEMORY, [&] { ExpectIdentity(executor, 3 * kFloatsPerMebibyte); }),
              Mentions("3145728 bytes of device memory", "(Neg)"));
  EXPECT_EQ(Statistics(executor).live_bytes, 0);
  ExpectIdentity(executor, kFloatsPerMebibyte);
}

TEST_F(LoweredRunTest, AnIndexOutOfRangeNamesItsNodeAndTheNextRunWorks) {
  testing::ModelBuilder model;
  const std::string table = model.Op("Neg", {model.Input("x", {"n"})});
  model.Output(model.Node(
      {.op = "Gather", .inputs = {table, model.Input("i", {1}, GS_INT64)}, .name = "lookup"}));
  const ModelHandle opened = Open(model);
  const TestTensor x = TestTensor::Of<float>({2}, {5, 6});
  for (const Gears& gears : {Gears{}, Gears{{{2}, {1}}}}) {
    const ExecutorHandle executor = Load(Compile(opened, gears));
    const uint64_t live_bytes = Statistics(executor).live_bytes;
    EXPECT_THAT(ErrorOf(GS_OUT_OF_RANGE, [&] { Infer(executor, {x, TestTensor::Ints({9})}); }),
                Mentions("node 'lookup' (Gather)", "9"));
    EXPECT_EQ(Statistics(executor).live_bytes, live_bytes);
    EXPECT_EQ(Infer(executor, {x, TestTensor::Ints({1})})[0].values<float>()[0], -6);
  }
}

TEST_F(LoweredRunTest, SizesThatShareANameAreNotAssumedEqual) {
  testing::ModelBuilder model;
  model.Output(model.Node(
      {.op = "Add", .inputs = {model.Input("a", {"n"}), model.Input("b", {"n"})}, .name = "sum"}));
  const ModelHandle opened = Open(model);
  const ExecutorHandle executor = Load(Compile(opened));
  const auto add = [&](int64_t a, int64_t b) {
    return Infer(executor, {TestTensor::Random({a}, 1), TestTensor::Random({b}, 2)})[0].count();
  };
  EXPECT_EQ(add(1, 3), 3);
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { add(2, 3); }), Mentions("'sum'", "[2]", "[3]"));
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { add(2, 3); }), Mentions("'sum'"));
  EXPECT_EQ(add(3, 3), 3);
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { Compile(opened, {{{3}, {3}}, {{2}, {3}}}); }),
              Mentions("gear 1", "'sum'"));
}

TEST_F(LoweredRunTest, AWrongInputIsNamed) {
  const ExecutorHandle executor = Load(Compile(Open(Negations(2)), {{{4}}}));
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { ExpectIdentity(executor, 5); }),
              Mentions("input 'x'", "float32[5]", "float32[4]"));
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { Infer(executor, {TestTensor(GS_INT32, {4})}); }),
              Mentions("input 'x'", "int32"));
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { Infer(executor, {}); }), Mentions("1 inputs"));
}

TEST_F(LoweredRunTest, AShapeThatDependsOnDataDividesAGear) {
  testing::ModelBuilder model;
  const std::string doubled = model.Op("Mul", {model.Input("end", {1}, GS_INT64), model.Ints({2})});
  const std::string negated = model.Op("Neg", {model.Input("x", {"n"})});
  const std::string head = model.Op("Slice", {negated, model.Ints({0}), doubled});
  model.Output(model.Op("Neg", {model.Op("ReduceSum", {head})}));
  const ProgramHandle program = Compile(Open(model), {{{1}, {4}}});
  EXPECT_EQ(Description(program)["entries"][0]["static_models"].size(), 2);

  const ExecutorHandle executor = Load(program);
  const TestTensor x = TestTensor::Of<float>({4}, {1, 2, 4, 8});
  for (const auto& [end, sum] : {std::pair{1, 3}, {2, 15}, {0, 0}, {1, 3}}) {
    EXPECT_EQ(Infer(executor, {TestTensor::Ints({end}), x})[0].values<float>()[0], sum);
  }
}

TEST_F(LoweredRunTest, OutputsMayBeInputsConstantsViewsAndRepeats) {
  testing::ModelBuilder model;
  const std::string x = model.Input("x", {"n"});
  const std::string negated = model.Op("Neg", {x});
  model.Output(model.Op("Unsqueeze", {negated, model.Ints({0})}));
  model.Output(negated);
  model.Output(model.Op("Identity", {negated}));
  model.Output(x);
  model.Output(model.Op("Abs", {model.Constant(TestTensor::Of<float>({2}, {-7, 8}))}));
  model.Output(model.Op("Shape", {x}));
  const ModelHandle opened = Open(model);

  for (const Gears& gears : {Gears{}, Gears{{{2}}}}) {
    const auto y = Infer(Load(Compile(opened, gears)), {TestTensor::Of<float>({2}, {1, 2})});
    EXPECT_EQ(y[0].sizes(), (testing::Sizes{1, 2}));
    for (int i = 0; i < 3; ++i) EXPECT_EQ(y[i].values<float>(), (std::vector<float>{-1, -2}));
    EXPECT_EQ(y[3].values<float>(), (std::vector<float>{1, 2}));
    EXPECT_EQ(y[4].values<float>(), (std::vector<float>{7, 8}));
    EXPECT_EQ(y[5].values<int64_t>(), testing::Sizes{2});
  }
}

TEST_F(LoweredRunTest, ShapeArithmeticThatOnlyCopiesSizesIsFoldedAway) {
  testing::ModelBuilder model;
  const std::string x = model.Input("x", {"batch", 6});
  const std::string batch = model.Op("Gather", {model.Op("Shape", {x}), model.Ints({0})});
  const std::string shape = model.Op("Concat", {batch, model.Ints({2, 3})}, {{"axis", 0}});
  model.Output(model.Op("Reshape", {x, shape}));
  const ProgramHandle program = Compile(Open(model));
  EXPECT_EQ(Description(program)["entries"][0]["operators"], nlohmann::json({{"Reshape", 1}}));
  EXPECT_EQ(Infer(Load(program), {TestTensor::Random({5, 6}, 1)})[0].sizes(),
            (testing::Sizes{5, 2, 3}));
}

}  // namespace
}  // namespace gs::lowering
