// Every rule that AddGraph applies to options, and what its message says.
#include "fixture.hpp"

namespace gs::hybrid {
namespace {

class Validation : public HybridTest {
 protected:
  // Also checks that the refusal leaves no graph.
  ::testing::AssertionResult Refuses(const OptionList& options,
                                     const std::vector<std::string>& parts,
                                     gs_code code = GS_INVALID_ARGUMENT) {
    auto result = Fails([&] { manager_.AddGraph(0, model_, options); }, code, parts);
    if (!Fails([&] { manager_.RemoveGraph(0); }, GS_NOT_FOUND)) {
      return ::testing::AssertionFailure() << "the graph was added";
    }
    return result;
  }

  // Each case is a value for the option, and a part of the message, which must name the option.
  void ExpectRefusals(const OptionList& base, const std::string& option, const OptionList& cases) {
    for (const auto& [value, part] : cases) {
      OptionList options = base;
      options.emplace_back(option, value);
      EXPECT_TRUE(Refuses(options, {option, part})) << option << " = " << value;
    }
  }

  void UseInput(const testing::Dims& dims) {
    ModelBuilder model;
    model.Output(model.Op("Neg", {model.Input("x", dims)}), GS_FLOAT32);
    model_ = Save(model);
  }

  std::string model_ = SumModel();
};

TEST_F(Validation, ShapeSyntax) {
  ExpectRefusals({}, "ge.inputShape",
                 {{"x:1,2;m", "'m' has no colon"},
                  {"x", "'x' has no colon"},
                  {":1,2", "':1,2' has an empty name"},
                  {"x:1,,2", "'1,,2' has an empty token"},
                  {"x:1,2,,", "empty token"},
                  {"x:1,2;;m:1,2", "empty token before a ';'"},
                  {";", "empty token"},
                  {"x:1.5,2", "'1.5' is not a whole decimal number"},
                  {"x:0x10,2", "'0x10' is not a whole"},
                  {"x:+1,2", "'+1' is not a whole"},
                  {"x:1 6,2", "'1 6' is not a whole"},
                  {"x:9223372036854775808,2", "'9223372036854775808' does not fit in 64 bits"},
                  {"x:-2,2", "'-2' is below -1"},
                  {"x:1~-1,2", "'1~-1' has a negative end"},
                  {"x:-1~4,2", "'-1~4' has a negative end"},
                  {"x:8~1,2", "'8~1' starts above its end"},
                  {"x:1~,2", "range '1~'"},
                  {"x:1~2~3,2", "range '1~2~3'"}});
  ExpectRefusals({}, "ge.inputShape",
                 {{"x:[1~8,2", "'[1' is not a whole"},
                  {"[1,2],,[1,2]", "empty token"},
                  {"x:[8~1,2]", "'8~1' starts above its end"}});
}

TEST_F(Validation, ShapesAgainstTheModel) {
  ExpectRefusals({}, "ge.inputShape",
                 {{"xx:1,2", "no input 'xx', only x, m; did you mean 'x'?"},
                  {"x:1,2;x:1,2", "input 'x' is repeated"},
                  {"x:1,2,3", "'x:1,2,3' contradicts the rank of input 'x', which is [?,?]"},
                  {"x:", "contradicts the rank"},
                  {"x:1,1,1,1,1,1,1,1,1,1,1,1", "contradicts the rank"},
                  {"1,2", "must cover all 2 inputs (x, m), but there are 1"},
                  {"1,2;1,2;1,2", "but there are 3"}});
  UseInput({"N", 8});
  ExpectRefusals({}, "ge.inputShape",
                 {{"x:-1,9", "'x:-1,9' contradicts the sizes of input 'x', which is [?,8]"},
                  {"x:-1,1~7", "contradicts the sizes"}});
  ExpectRefusals({{"ge.inputShape", "x:-1,-1"}}, "ge.dynamicDims",
                 {{"1,8;2,9", "gear 1 '2,9': size 9 contradicts input 'x'"}});
}

TEST_F(Validation, Switches) {
  ExpectRefusals(TwoGears(), "ge.compileHybridMode", {{"2", "expected true or false"}});
  ExpectRefusals(TwoGears(), "input_format", {{"NC", "choose from NCHW, NHWC"}});
  ExpectRefusals(TwoGears(), "ge.externalWeight", {{"3", "is not a choice"}});
}

TEST_F(Validation, OptionsThatExcludeEachOther) {
  const OptionList lists{{"gears", "N=1,M=1,S=1"},
                         {"ge.dynamicDims", "1"},
                         {"ge.dynamicBatchSize", "1"},
                         {"ge.dynamicImageSize", "1,1"}};
  for (size_t i = 0; i < lists.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      EXPECT_TRUE(Refuses({lists[i], lists[j]}, {lists[i].first, lists[j].first, "together"}));
    }
  }
  EXPECT_TRUE(Refuses({lists[0], {"ge.inputShape", "x:-1,-1"}}, {"gears", "ge.inputShape"}));
}

TEST_F(Validation, ShapesThatCannotTakeGears) {
  ExpectRefusals(TwoGears(), "ge.inputShape",
                 {{"", "a gear list needs ge.inputShape"},
                  {"x:1,16;m:1,16", "needs a -1"},
                  {"x:-1,-1;m:1~2,-1", "'m:1~2,-1' in ge.inputShape has a range"},
                  {"x:-1,-1;m:1~1,-1", "has a range"},
                  {"-1,-1;1,-1", "'-1,-1' in ge.inputShape has no colon"}});
  ExpectRefusals({{"ge.dynamicDims", "1,16"}}, "ge.inputShape",
                 {{"x:-1,-1", "input 'm' is [?,?] in the model, so with gears it must be listed"}});
}

TEST_F(Validation, GearLists) {
  std::string too_many;
  for (int size = 1; size <= 101; ++size) too_many += StrCat(size, ",16,16;");
  ExpectRefusals(TwoGears(), "ge.dynamicDims",
                 {{"1,16,16;1,16,16", "gear 1 '1,16,16': it is a duplicate of gear 0"},
                  {"1,16;4,32", "gear '1,16' has 2 values but needs 3"},
                  {"1,16,16,16", "has 4 values but needs 3"},
                  {"0,16,16;4,32,32", "gear '0,16,16': value '0' is below 1"},
                  {"1,-1,16", "value '-1' is below 1"},
                  {"1,16,16;;4,32,32", "empty token"},
                  {"1,16~32,16", "'16~32' is not a whole"},
                  {"4294967296,4294967296,1", "input 'x': shape [4294967296,4294967296] is too"},
                  {too_many, "101 gears, and at most 100"}});
}

TEST_F(Validation, BatchSizes) {
  ExpectRefusals({{"ge.inputShape", "x:-1,8;m:-1,8"}}, "ge.dynamicBatchSize",
                 {{"1,4,1", "duplicate of gear 0"}, {"1;4", "'1;4' is not a whole"}});
  ExpectRefusals({{"ge.inputShape", "x:-1,8;m:1,-1"}}, "ge.dynamicBatchSize",
                 {{"1,4", "'m:1,-1' in ge.inputShape may have -1 only as its first size"}});
}

TEST_F(Validation, ImageSizes) {
  UseInput({-1, -1, -1, -1});
  ExpectRefusals({{"ge.inputShape", "x:1,3,-1,-1"}}, "ge.dynamicImageSize",
                 {{"8,8;8", "gear '8' has 1 values but needs 2"}, {"8,8,8", "needs 2"}});
  ExpectRefusals({{"ge.dynamicImageSize", "8,8"}}, "ge.inputShape",
                 {{"x:1,-1,-1,3", "'x:1,-1,-1,3' in ge.inputShape must have rank 4, with -1"},
                  {"x:1,3,-1,8", "exactly at H and W of NCHW"},
                  {"x:-1,3,-1,-1", "exactly at H and W"},
                  {"x:1,3,-1,-1,1", "must have rank 4"}});
  ExpectRefusals({{"ge.dynamicImageSize", "8,8"}, {"input_format", "NHWC"}}, "ge.inputShape",
                 {{"x:1,3,-1,-1", "of NHWC"}});
}

TEST_F(Validation, SymbolicGears) {
  UseInput({"batch_size", "sequence", 8});
  ExpectRefusals({}, "gears",
                 {{"batch_size=1,sequnce=8",
                   "no dimension 'sequnce', only batch_size, sequence; did you mean 'sequence'?"},
                  {"batch=1,sequence=8", "did you mean 'batch_size'?"},
                  {"batch_size=1", "axis 1 of input 'x' is left open; add sequence=SIZE"},
                  {"batch_size=1,sequence=8,sequence=8", "'sequence' is repeated"},
                  {"batch_size=1,sequence=8;sequence=8,batch_size=1",
                   "'sequence=8,batch_size=1': it is a dup"},
                  {"batch_size", "has no '='"},
                  {"=1", "has an empty name"},
                  {"batch_size=-1,sequence=8", "'-1' is below 0"},
                  {"batch_size=,sequence=8", "'' is not a whole"}});
  UseInput({"batch", -1});
  ExpectRefusals({}, "gears", {{"batch=1", "axis 1 of input 'x' is open but has no name"}});
  UseInput({1, 8});
  ExpectRefusals({}, "gears", {{"batch=1", "all fixed"}});
}

TEST_F(Validation, CacheOptionsAreChecked) {
  ExpectRefusals({{"ge.graph_compiler_cache_dir", folder_.path()}}, "ge.graph_key",
                 {{"a/b", "'a/b' is not 1 to 128 letters"}, {std::string(129, 'k'), "1 to 128"}});
  EXPECT_TRUE(
      Refuses({{"ge.graph_compiler_cache_dir", model_}}, {"cannot make the folder"}, GS_IO_ERROR));
  EXPECT_THAT(host_.log(), IsEmpty());
  AddAndBuild(0, TwoGears({{"ge.graph_key", std::string(128, 'k')},
                           {"ge.graph_compiler_cache_dir", folder_.path()},
                           {"ge.externalWeight", "0"}}));
  EXPECT_EQ(manager_.CacheOutcome(0), GS_CACHE_MISS);
  EXPECT_THAT(host_.log(), IsEmpty());
  AddAndBuild(1, TwoGears({{"ge.graph_key", "alone"}}));
  EXPECT_EQ(manager_.CacheOutcome(1), GS_CACHE_OFF);
}

TEST_F(Validation, TwoSizesForOneNameOnlyWarnUntilAnOperatorObjects) {
  manager_.AddGraph(0, model_, TwoGears({{"ge.dynamicDims", "1,16,16;4,32,33"}}));
  EXPECT_THAT(host_.log(), HasSubstr("gear 1 gives dimension 'S' two sizes, 32 and 33"));
  EXPECT_TRUE(Fails([&] { manager_.BuildGraph(0); }, GS_INVALID_ARGUMENT,
                    {"gear graph 'sum'", "gear 1", "add_rows"}));
  EXPECT_FALSE(manager_.GetCompiledFlag(0));
}

TEST_F(Validation, EveryMistakeInTheOptionsIsNamedAtOnce) {
  EXPECT_TRUE(Refuses({{"ge.dynamicDim", "1"}, {"threads", "0"}},
                      {R"(did you mean "ge.dynamicDims"?)", "from 1 to 1024"}));
}

TEST_F(Validation, OnlyTheLastValueOfAnOptionCounts) {
  AddAndBuild(0, {{"threads", "0"}, {"threads", "1"}, {"unknown", "1"}, {"unknown", ""}});
  EXPECT_EQ(RunSum(0, {8, 16}, {1, 16}), kDynamic);
}

TEST_F(Validation, LoweringJudgesTheRest) {
  EXPECT_TRUE(Refuses(TwoGears({{"backend", "abacus"}}), {"abacus"}, GS_NOT_FOUND));
  model_ = folder_.Write("damaged.onnx", "not a model");
  EXPECT_TRUE(Refuses(TwoGears(), {"damaged.onnx"}));
}

TEST_F(Validation, TheWorkerLimit) {
  for (const char* value : {"0", "257", "many"}) {
    EXPECT_TRUE(Fails([&] { GraphManager(host_, {{"workers", value}}); }, GS_INVALID_ARGUMENT,
                      {"workers", value}));
  }
}

}  // namespace
}  // namespace gs::hybrid
