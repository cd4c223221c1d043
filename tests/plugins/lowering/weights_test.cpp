// Weights are loaded once, shared, and freed with the last executor.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "gearshift/backend.h"
#include "interface.hpp"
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

TEST_F(WeightsTest, AnEmbeddingTableStaysInTheFileOnlyIfItIsMapped) {
  testing::ModelBuilder model;
  const std::string table = model.Constant(TestTensor::Random({64, 64}, 1));
  model.Output(model.Op("Gather", {table, model.Input("ids", {"n"}, GS_INT64)}));
  nlohmann::json weights = Description(Compile(Open(model)))["weights"];
  EXPECT_EQ(weights["bytes"], kMatrixBytes);
  EXPECT_EQ(weights["mapped_bytes"], 0);
  EXPECT_EQ(Statistics(Load(Compile(Open(model)))).weight_bytes, kMatrixBytes);
  weights = Description(Compile(Open(model, {{"map_weights", "1"}})))["weights"];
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

TEST_F(WeightsTest, ATransposedWeightIsHeldOnlyInItsPackedForm) {
  testing::ModelBuilder model;
  const std::string weight = model.Constant(TestTensor::Random({64, 64}, 1));
  model.Output(model.Op("MatMul", {model.Input("x", {"n", 64}), model.Op("Transpose", {weight})}));
  EXPECT_LT(Statistics(Load(Compile(Open(model)))).weight_bytes, 2 * kMatrixBytes);
}

TEST_F(WeightsTest, LaterGearsAndExecutorsNeedNoFile) {
  testing::ModelBuilder layer;
  layer.Output(layer.Op(
      "MatMul", {layer.Input("x", {"n", 200}), layer.Constant(TestTensor::Random({200, 200}, 1))}));
  const std::string path = folder_ / "layer.onnx";
  layer.Save(path);
  const ModelHandle model = Open(path);
  const TestTensor x = TestTensor::Random({3, 200}, 3);
  // Its executor ends here, and the packed weights with it.
  const std::vector<float> expected = Infer(Load(Compile(model)), {x})[0].values<float>();
  std::filesystem::resize_file(path, 0);
  for (const Gears& gears : {Gears{}, Gears{{{3, 200}}}}) {
    EXPECT_EQ(Infer(Load(Compile(model, gears)), {x})[0].values<float>(), expected);
  }
}

class WeightBufferTest : public WeightsTest {
 protected:
  // A table that could stay in the file, a packed weight, a copied one and a folded one.
  WeightBufferTest() {
    const std::string ids = model_.Input("ids", {"n"}, GS_INT64);
    std::string x = model_.Op("Gather", {model_.Constant(TestTensor::Random({9, 64}, 1)), ids});
    x = model_.Op("MatMul", {x, model_.Constant(TestTensor::Random({64, 64}, 2))});
    x = model_.Op("Mul", {x, model_.Constant(TestTensor::Random({64}, 3))});
    const std::string folded = model_.Op("Neg", {model_.Constant(TestTensor::Random({64}, 4))});
    model_.Output(model_.Op("Sub", {x, folded}));
  }

  struct Outcome {
    std::vector<ExecutorHandle> executors;  // The fallback's, and a gear's.
    size_t weight_size;
  };

  Outcome LoadWith(size_t buffer_bytes, const std::vector<gs_option>& options = {}) {
    std::ranges::fill(buffer_, 0);
    source_.weights = {buffer_bytes > 0 ? buffer_ : nullptr, buffer_bytes};
    const ModelHandle model = Open(model_, options);
    return {{Load(Compile(model)), Load(Compile(model, {{{2}}}))},
            kInterface.weight_size(model.get())};
  }

  static std::vector<float> ResultOf(const ExecutorHandle& executor) {
    return Infer(executor, {TestTensor::Ints({8, 1})})[0].values<float>();
  }

  bool BufferHolds(const TestTensor& weight) const {
    return !std::ranges::search(buffer_, weight.values<float>()).empty();
  }

  testing::ModelBuilder model_;
  alignas(GS_BLOCK_ALIGNMENT) float buffer_[kMatrixBytes] = {};
};

TEST_F(WeightBufferTest, GivenExactlyTheSizeEveryWeightLiesInIt) {
  const size_t size = LoadWith(0).weight_size;
  const std::vector<float> expected = ResultOf(LoadWith(0).executors[0]);
  const std::vector<gs_option> cached = {{"ge.graph_compiler_cache_dir", folder_.path().c_str()},
                                         {"ge.graph_key", "test"}};
  for (const auto& options : {std::vector<gs_option>(), cached, cached}) {
    const Outcome loaded = LoadWith(size, options);
    EXPECT_EQ(loaded.weight_size, size);
    EXPECT_TRUE(BufferHolds(TestTensor::Random({9, 64}, 1)));
    EXPECT_TRUE(BufferHolds(TestTensor::Random({64}, 3)));
    const size_t used = size / sizeof(float);
    EXPECT_THAT(std::vector(buffer_ + used, std::end(buffer_)), ::testing::Each(0));
    for (const ExecutorHandle& executor : loaded.executors) EXPECT_EQ(ResultOf(executor), expected);

    // Only if the runs read nothing else: (1 * 1 summed 64 times) * 1 - 1.
    std::ranges::fill(buffer_, 1);
    for (const ExecutorHandle& executor : loaded.executors) {
      EXPECT_THAT(ResultOf(executor), ::testing::Each(63));
    }
  }
  EXPECT_EQ(watched_.log(), "");
}

TEST_F(WeightBufferTest, OneByteShortCostsAWarning) {
  const size_t size = LoadWith(0).weight_size;
  const std::vector<float> expected = ResultOf(LoadWith(0).executors[0]);
  EXPECT_EQ(ResultOf(LoadWith(size - 1).executors[1]), expected);
  EXPECT_THAT(buffer_, ::testing::Each(0));
  EXPECT_THAT(watched_.log(), Mentions(StrCat("has ", size - 1), StrCat("at least ", size)));
}

TEST_F(WeightBufferTest, AMisalignedOneIsRefused) {
  source_.weights = {buffer_ + 1, kMatrixBytes};
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { Open(model_); }), Mentions("not aligned to 64"));
}

}  // namespace
}  // namespace gs::lowering
