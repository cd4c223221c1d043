// Which path a run takes, in each mode and for each way of writing gears.
#include <map>
#include <random>

#include "fixture.hpp"

namespace gs::hybrid {
namespace {

class Selection : public HybridTest {
 protected:
  // Builds y = -input, and returns a function from sizes to the gear that they run on.
  auto Negation(const std::string& input, const testing::Dims& dims, const OptionList& options) {
    ModelBuilder model;
    model.Output(model.Op("Neg", {model.Input(input, dims)}), GS_FLOAT32);
    manager_.AddGraph(0, Save(model), options);
    manager_.BuildGraph(0);
    return [this](const Sizes& sizes) {
      const std::vector inputs{Tensor::Random(sizes, 1)};
      Outputs outputs;
      const gs_route route = manager_.RunGraph(0, Views(inputs), outputs.allocator());
      EXPECT_EQ(outputs[0].sizes(), sizes);
      EXPECT_EQ(outputs[0].values<float>().back(), -inputs[0].values<float>().back());
      return GearOf(route);
    };
  }
};

TEST_F(Selection, OnlyAnExactMatchRunsOnAGear) {
  AddAndBuild(0, TwoGears());
  EXPECT_EQ(RunSum(0, {1, 16}, {1, 16}), 0);
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), 1);
  EXPECT_EQ(RunSum(0, {4, 16}, {1, 16}), kDynamic) << "values from different gears";
  EXPECT_EQ(RunSum(0, {64, 512}, {1, 512}), kDynamic) << "above every gear";
  EXPECT_EQ(RunSum(0, {0, 16}, {1, 16}), kDynamic) << "empty";
  EXPECT_EQ(RunSum(0, {1, 16}, {2, 16}), kDynamic) << "a size that the option fixed differs";
}

TEST_F(Selection, AddedGearsFollowTheDeclaredOnesAndTheColdestGoes) {
  AddAndBuild(0, TwoGears());
  const auto add = [&](int64_t length) {
    manager_.AddGear(0, SumInputs({1, length}, {1, length}).views);
  };
  const auto run = [&](int64_t length) { return RunSum(0, {1, length}, {1, length}); };
  add(16);
  EXPECT_EQ(run(16), 0) << "it had a gear";
  EXPECT_EQ(run(100), kDynamic);
  for (int64_t length = 100; length < 116; ++length) add(length);
  add(100);
  EXPECT_EQ(run(100), 2);
  add(116);
  EXPECT_EQ(run(116), 18);
  EXPECT_EQ(run(101), kDynamic) << "it was unused for longest";
  EXPECT_EQ(run(100), 2);

  EXPECT_TRUE(Fails([&] { manager_.AddGear(0, SumInputs({1, 5}, {1, 6}).views); },
                    GS_INVALID_ARGUMENT, {"add_rows"}));
  EXPECT_EQ(run(102), 4) << "a failure drops nothing";
}

TEST_F(Selection, UnequalSizesOfOneNameAreLeftToTheOperator) {
  AddAndBuild(0, TwoGears());
  const SumInputs inputs({1, 16}, {1, 17});
  Outputs outputs;
  gs_route route{};
  const auto run = [&] {
    Check(manager_.table()->run_graph(manager_.get(), 0, inputs.views.data(), 2,
                                      outputs.allocator(), &route));
  };
  EXPECT_TRUE(Fails(run, GS_INVALID_ARGUMENT, {"add_rows", "[1,16]", "[1,17]"}));
  EXPECT_EQ(route.path, GS_PATH_DYNAMIC);
  EXPECT_EQ(RunSum(0, {2, 17}, {1, 17}), kDynamic);
}

TEST_F(Selection, InputsThatBreakTheModelAreRefusedWithNoCallback) {
  AddAndBuild(0, TwoGears());
  const Tensor good(GS_FLOAT32, {1, 16});
  const Tensor cube(GS_FLOAT32, {1, 16, 1});
  const Tensor integers(GS_INT64, {1, 16});
  gs_tensor negative = good.view();
  negative.shape.sizes[0] = -1;
  gs_tensor deep = good.view();
  deep.shape.rank = 99;
  const std::map<std::string, std::vector<gs_tensor>> cases{
      {"input 'x' is float32[1,16,1], but the model takes float32[?,?]",
       {cube.view(), good.view()}},
      {"the model takes 2 inputs (x, m) but got 1", {good.view()}},
      {"input 'm' is int64[1,16]", {good.view(), integers.view()}},
      {"input 'x' is float32[-1,16]", {negative, good.view()}},
      {"input 'm' has rank 99", {good.view(), deep}}};
  for (const auto& refused : cases) {
    Outputs outputs;
    const auto never = [](auto&&...) { ADD_FAILURE() << "called back"; };
    EXPECT_TRUE(Fails([&] { manager_.RunGraph(0, refused.second, outputs.allocator()); },
                      GS_INVALID_ARGUMENT, {refused.first}));
    EXPECT_TRUE(Fails([&] { manager_.RunGraphAsync(0, refused.second, never); },
                      GS_INVALID_ARGUMENT, {refused.first}));
  }
  EXPECT_EQ(manager_.Statistics(0).dynamic_runs, 0);
}

TEST_F(Selection, TheOrderOfTheOptionDoesNotMatter) {
  AddAndBuild(
      0, TwoGears({{"ge.inputShape", "m:1,-1;x:-1,-1"}, {"ge.dynamicDims", "16,1,16;32,4,32"}}));
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), 1);
}

TEST_F(Selection, WithoutTheFallbackAMissListsTheGears) {
  AddAndBuild(0, TwoGears({{"ge.compileHybridMode", "0"}}));
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), 1);
  EXPECT_TRUE(Fails([&] { RunSum(0, {2, 16}, {1, 16}); }, GS_INVALID_ARGUMENT,
                    {"no gear fits x [2,16], m [1,16]", "gear 0 is x [1,16], m [1,16]",
                     "gear 1 is x [4,32], m [1,32]"}));
  const GraphStatistics statistics = manager_.Statistics(0);
  EXPECT_EQ(statistics.dynamic_runs, 0);
  EXPECT_EQ(statistics.misses.size(), 1);
}

TEST_F(Selection, ABatchSizeFillsEveryInput) {
  AddAndBuild(0, TwoGears({{"ge.inputShape", "x:-1,8;m:-1,8"},
                           {"ge.dynamicDims", ""},
                           {"ge.dynamicBatchSize", "1,4,"}}));
  EXPECT_EQ(RunSum(0, {4, 8}, {4, 8}), 1);
  EXPECT_EQ(RunSum(0, {4, 8}, {1, 8}), kDynamic);
}

TEST_F(Selection, ImageSizesKeepHeightAndWidthApart) {
  const auto run = Negation("in:0", {1, 3, "H", "W"},
                            {{"ge.inputShape", "in:0:1,3,-1,-1"},
                             {"ge.dynamicImageSize", "224,224;448,320"},
                             {"ge.compileHybridMode", "1"}});
  EXPECT_EQ(run({1, 3, 448, 320}), 1);
  EXPECT_EQ(run({1, 3, 320, 448}), kDynamic);
  EXPECT_TRUE(Fails([&] { run({1, 4, 448, 320}); }, GS_INVALID_ARGUMENT,
                    {"input 'in:0' is float32[1,4,448,320]", "[1,3,?,?]"}));
}

TEST_F(Selection, ImagesMayHaveTheirChannelsLast) {
  const auto run = Negation("image", {1, -1, -1, 3},
                            {{"ge.inputShape", "image:1,-1,-1,3"},
                             {"ge.dynamicImageSize", "8,6"},
                             {"input_format", "NHWC"}});
  EXPECT_EQ(run({1, 8, 6, 3}), 0);
}

TEST_F(Selection, GearsCanNameTheModelsDimensions) {
  AddAndBuild(0, {{"gears", "N=1,M=1,S=16;S=32,M=1,N=4"}, {"ge.compileHybridMode", "1"}});
  EXPECT_EQ(RunSum(0, {1, 16}, {1, 16}), 0);
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), 1);
  EXPECT_EQ(RunSum(0, {4, 32}, {4, 32}), kDynamic);
}

TEST_F(Selection, ValuesMayBeTypedLoosely) {
  AddAndBuild(0, {{"ge.inputShape", "\xEF\xBB\xBF x : -1 , -1 ;\r\n m:1,-1, ; \r\n"},
                  {"ge.dynamicDims", "\t1, 16, 16 ; 4,32,32;\n"},
                  {"gears", " "},
                  {"ge.compileHybridMode", " 1\r\n"}});
  EXPECT_EQ(RunSum(0, {4, 32}, {1, 32}), 1);
  EXPECT_EQ(RunSum(0, {3, 32}, {1, 32}), kDynamic);
}

TEST_F(Selection, ScalarAndFixedInputsNeedNoVariable) {
  ModelBuilder model;
  const std::string scaled = model.Op("Mul", {model.Input("x", {"N", 2}), model.Input("k", {})});
  model.Output(model.Op("Add", {scaled, model.Input("b", {2})}), GS_FLOAT32);
  manager_.AddGraph(0, Save(model), {{"ge.inputShape", "k:;x:-1,2"}, {"ge.dynamicDims", "1"}});
  manager_.BuildGraph(0);
  const std::vector inputs{Tensor::Of<float>({1, 2}, {1, 2}), Tensor::Scalar(3.0F),
                           Tensor::Of<float>({2}, {10, 20})};
  Outputs outputs;
  EXPECT_EQ(GearOf(manager_.RunGraph(0, Views(inputs), outputs.allocator())), 0);
  EXPECT_THAT(outputs[0].values<float>(), ElementsAre(13, 26));
}

TEST_F(Selection, RangesAreEnforcedInEverySpelling) {
  const OptionList spellings{{"ge.inputShape", "x:1~8,16;m:1,16"},
                             {"ge.inputShape", "1 ~ 8,16;1,-1"},
                             {"ge.inputShape", "x:1~8,16"},
                             {"ge.inputShape", "m:[1,16];x:[1~8,16]"},
                             {"ge.inputShape", "[1~8,16], [1,16],"}};
  for (const auto& option : spellings) {
    SCOPED_TRACE(option.second);
    AddAndBuild(0, {option});
    EXPECT_EQ(RunSum(0, {1, 16}, {1, 16}), kDynamic);
    EXPECT_EQ(RunSum(0, {8, 16}, {1, 16}), kDynamic);
    for (const Sizes& outside : {Sizes{9, 16}, Sizes{0, 16}, Sizes{8, 1}}) {
      EXPECT_TRUE(Fails([&] { RunSum(0, outside, {1, 16}); }, GS_INVALID_ARGUMENT,
                        {StrCat("input 'x' is ", MakeShape(outside)), option.first, "[1~8,16]"}));
    }
    manager_.RemoveGraph(0);
  }
}

TEST_F(Selection, AHundredRandomGearsAgreeWithAPlainSearch) {
  std::mt19937 random(7);
  const auto draw = [&random] { return static_cast<int64_t>(1 + random() % 14); };
  std::map<Sizes, int> gears;
  std::string list;
  while (gears.size() < 100) {
    const Sizes sizes{draw(), draw()};
    if (gears.emplace(sizes, gears.size()).second) list += StrCat(sizes[0], ',', sizes[1], ';');
  }
  const auto run =
      Negation("x", {"N", "S"}, TwoGears({{"ge.inputShape", "x:-1,-1"}, {"ge.dynamicDims", list}}));
  for (int64_t rows = 1; rows <= 15; ++rows) {
    for (int64_t columns = 1; columns <= 15; ++columns) {
      const auto gear = gears.find({rows, columns});
      EXPECT_EQ(run({rows, columns}), gear == gears.end() ? kDynamic : gear->second);
    }
  }
}

TEST_F(Selection, BothPathsGiveTheSameValues) {
  const std::string model = Save(TransformerBlock(32));
  manager_.AddGraph(0, model, {{"gears", "batch=2,sequence=7"}});
  manager_.AddGraph(1, model);
  const std::vector inputs{Tensor::Random({2, 7, 32}, 1)};
  Outputs outputs[2];
  for (const int id : {0, 1}) {
    manager_.BuildGraph(id);
    EXPECT_EQ(GearOf(manager_.RunGraph(id, Views(inputs), outputs[id].allocator())),
              id == 0 ? 0 : kDynamic);
    EXPECT_EQ(outputs[id][0].sizes(), inputs[0].sizes());
  }
  EXPECT_THAT(outputs[0][0].values<float>(),
              ::testing::Pointwise(::testing::FloatNear(1e-5F), outputs[1][0].values<float>()));
}

}  // namespace
}  // namespace gs::hybrid
