// Weights are loaded once, shared, and freed with the last executor.
#include <nlohmann/json.hpp>

#include "session.hpp"

namespace gs::lowering {
namespace {

class WeightsTest : public LoweringTest {
 protected:
  static constexpr size_t kMatrixBytes = sizeof(float) * 64 * 64;

  // Every layer has a weight and a scale of its own, with the same bytes as the other layers'.
  static testing::ModelBuilder Layers(int count) {
    testing::ModelBuilder model;
    std::string x = model.Input("x", {"batch", 64});
    for (int layer = 0; layer < count; ++layer) {
      x = model.Op("MatMul", {x, model.Constant(TestTensor::Random({64, 64}, 1, 0.2F))});
      x = model.Op("Mul", {x, model.Constant(TestTensor::Random({64}, 2))});
    }
    model.Output(x);
    return model;
  }
};

TEST_F(WeightsTest, TwelveProductsWithOneWeightEmitOnePackingKernel) {
  const ModelHandle model = Open(Layers(12));
  for (const Gears& gears : {Gears{}, Gears{{{1, 64}}, {{5, 64}}}}) {
    const nlohmann::json description = Description(Compile(model, gears));
    EXPECT_EQ(Count(description["init"], "LoadWeight"), 2);  // The matrix and the scale.
    EXPECT_GE(description["weights"]["bytes"], kMatrixBytes);
    EXPECT_LT(description["weights"]["bytes"], 2 * kMatrixBytes);
  }
}

TEST_F(WeightsTest, ExecutorsAndProgramsShareOneCopyThatOutlivesTheModel) {
  ModelHandle model = Open(Layers(2));
  ProgramHandle dynamic = Compile(model);
  std::vector executors{Load(dynamic), Load(dynamic), Load(Compile(model, {{{3, 64}}}))};
  model.reset();
  dynamic.reset();

  const TestTensor x = TestTensor::Random({3, 64}, 3);
  const std::vector<float> expected = Infer(executors[0], {x})[0].values<float>();
  for (size_t run = 0; run < 100; ++run) {
    ASSERT_EQ(Infer(executors[run % 3], {x})[0].values<float>(), expected);
  }
  EXPECT_EQ(watched_.uploads, 1);
  EXPECT_LT(Statistics(executors[2]).weight_bytes, 2 * kMatrixBytes);
  executors.clear();
  EXPECT_EQ(watched_.live_bytes, 0);
}

TEST_F(WeightsTest, WeightsThatDifferInOneElementStayApart) {
  testing::ModelBuilder model;
  const std::string x = model.Input("x", {1, 2});
  for (const float last : {4.0F, 5.0F}) {
    model.Output(
        model.Op("MatMul", {x, model.Constant(TestTensor::Of<float>({2, 2}, {1, 2, 3, last}))}));
  }
  // The same bytes in another layout.
  const std::string transposed = model.Constant(TestTensor::Of<float>({2, 2}, {1, 2, 3, 4}));
  model.Output(model.Op("Gemm", {x, transposed}, {{"transB", 1}}));

  const auto y = Infer(Load(Compile(Open(model))), {TestTensor::Of<float>({1, 2}, {1, 1})});
  EXPECT_EQ(y[0].values<float>(), (std::vector<float>{4, 6}));
  EXPECT_EQ(y[1].values<float>(), (std::vector<float>{4, 7}));
  EXPECT_EQ(y[2].values<float>(), (std::vector<float>{3, 7}));
}

TEST_F(WeightsTest, AnEmbeddingTableStaysInTheFile) {
  testing::ModelBuilder model;
  const std::string table = model.Constant(TestTensor::Random({64, 64}, 1));
  model.Output(model.Op("Gather", {table, model.Input("ids", {"n"}, GS_INT64)}));
  const nlohmann::json weights = Description(Compile(Open(model)))["weights"];
  EXPECT_EQ(weights["bytes"], 0);
  EXPECT_EQ(weights["mapped_bytes"], kMatrixBytes);
}

TEST_F(WeightsTest, AFailureAtAnyPointOfInitLeavesNothingAllocated) {
  const ProgramHandle program = Compile(Open(Layers(2)), {{{3, 64}}});
  int64_t failures = 0;
  for (;; ++failures) {
    watched_.calls_until_failure = failures;
    try {
      Load(program);
      break;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), Mentions("injected"));
      EXPECT_EQ(watched_.live_bytes, 0) << failures;
    }
  }
  EXPECT_GE(failures, 5);  // The region, two weights, the workspace and the final wait.
  EXPECT_EQ(watched_.live_bytes, 0);
}

}  // namespace
}  // namespace gs::lowering
