// Version tags: which package serves a node, and that nothing goes around it.
#include <nlohmann/json.hpp>

#include "gearshift/cpp/operator.hpp"
#include "session.hpp"

namespace gs::lowering {
namespace {

// Unlike any standard operator, it gives its result as one row.
struct AsOneRow {
  void Infer(gs::Node node) const {
    node.SetOutput(0, GS_FLOAT32, MakeShape({1, node.input(0).shape.sizes[0]}));
  }
};

struct PlusHundred {
  void Run(const Launch& launch) const {
    std::ranges::transform(Elements<const float>(launch.input(0)), Data<float>(launch.output(0)),
                           [](float x) { return x + 100; });
  }
};

void AddUpgradedPackage(OperatorSet& set) {
  set.SetRegistry(GS_REGISTRY_OPP_KERNEL);
  for (const auto& [domain, op] : {std::pair("", "Relu"), {"", "Identity"}, {"new", "Shift"}}) {
    set.AddOperator<AsOneRow>(domain, op);
    set.AddKernel<PlusHundred>("cpu", domain, op);
  }
  set.AddOperator<AsOneRow>("", "Abs");
}

class RegistriesTest : public LoweringTest {
 protected:
  RegistriesTest() { source_.kernels = &OperatorTable<AddUpgradedPackage>(); }

  ExecutorHandle LoadTagged(const char* tags, const Gears& gears = {}) {
    return Load(Compile(Open(model_, {{"opp_kernel", tags}}), gears));
  }
  std::vector<float> Result(const char* tags) {
    return Infer(LoadTagged(tags), {x_})[0].values<float>();
  }
  std::string Refusal(const char* tags) {
    return ErrorOf(GS_UNSUPPORTED, [&] { LoadTagged(tags); });
  }

  testing::ModelBuilder model_;
  const std::string input_ = model_.Input("x", {"n"});
  const TestTensor x_ = TestTensor::Of<float>({2}, {-1, 2});
  const std::vector<float> shifted_ = {99, 102};
};

TEST_F(RegistriesTest, TwoLoadedModelsRunDifferentRelus) {
  model_.Output(model_.Op("Relu", {input_}));
  for (const Gears& gears : {Gears{}, Gears{{{2}}}}) {
    const ExecutorHandle base = LoadTagged("", gears);
    const ExecutorHandle upgraded = LoadTagged("all", gears);
    EXPECT_EQ(Infer(base, {x_})[0].values<float>(), (std::vector<float>{0, 2}));
    const TestTensor result = Infer(upgraded, {x_})[0];
    EXPECT_EQ(result.values<float>(), shifted_);
    EXPECT_EQ(result.shape(), MakeShape({1, 2}));
  }
}

TEST_F(RegistriesTest, APackageAddsAnOperatorForTheModelsThatAsk) {
  model_.Output(model_.Node({.op = "Shift", .inputs = {input_}, .domain = "new"}));
  EXPECT_EQ(Result("Relu, new.Shift"), shifted_);
  EXPECT_THAT(Refusal("Relu"), Mentions("new.Shift", "registry opp lacks", "opp_kernel"));
}

TEST_F(RegistriesTest, ATaggedNodeNeverFallsBackToTheOtherRegistry) {
  const std::string negated = model_.Node({.op = "Neg", .inputs = {input_}, .name = "minus"});
  model_.Output(model_.Node({.op = "Abs", .inputs = {negated}, .name = "size"}));
  EXPECT_THAT(Refusal("Neg"), Mentions("Neg", "'minus'", "registry opp_kernel"));
  EXPECT_THAT(Refusal("all"), Mentions("Neg", "'minus'", "registry opp_kernel"));
  EXPECT_THAT(Refusal("Abs"), Mentions("no kernel", "'size'", "registry opp_kernel"));
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { LoadTagged("relu"); }),
              Mentions("option opp_kernel", "'relu'"));
}

TEST_F(RegistriesTest, FusionLeavesATaggedOperatorAlone) {
  const std::string unit = model_.Constant(TestTensor::Of<float>({2, 2}, {1, 0, 0, 1}));
  model_.Output(model_.Op("Relu", {model_.Op("MatMul", {input_, unit})}));
  EXPECT_FALSE(Description(Compile(Open(model_)))["entries"][0]["operators"].contains("Relu"));
  EXPECT_EQ(Result("Relu"), shifted_);
  EXPECT_THAT(Refusal("gearshift.Linear"), Mentions("gearshift.Linear", "registry opp_kernel"));
}

TEST_F(RegistriesTest, FoldingUsesTheTaggedKernel) {
  model_.Output(model_.Op("Relu", {model_.Constant(x_)}));
  EXPECT_EQ(Result("Relu"), shifted_);
}

TEST_F(RegistriesTest, ATaggedIdentityIsNotDropped) {
  model_.Output(model_.Op("Identity", {input_}));
  EXPECT_EQ(Result("Identity"), shifted_);
}

}  // namespace
}  // namespace gs::lowering
