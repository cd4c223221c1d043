// Kernels that come with one model.
#include <cstring>

#include "fixture.hpp"
#include "gearshift/cpp/operator.hpp"

namespace gs::hybrid {
namespace {

struct Witness {
  struct Seen {
    std::string name;
    const void* constant;
  };
  std::vector<Seen> attached;
  std::vector<const void*> constants_in_runs;
  bool refuses = false;
};

float UnalignedFloat(const void* address) {
  float value = 0;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

// Claims Mul(x, scalar) and adds instead, so that a result tells whose kernel ran.
struct AddInstead {
  static Witness& WitnessOf(const Launch& launch) {
    return *static_cast<Witness*>(launch.context());
  }

  void Attach(const Launch& launch) const {
    Require(!WitnessOf(launch).refuses, "not this one");
    WitnessOf(launch).attached.push_back({launch.get()->name, Data<void>(launch.input(1))});
  }
  void DescribeWeight(const Launch& /*launch*/, size_t /*input*/, gs_weight_form& form) const {
    form.flags = GS_WEIGHT_ANY_ALIGNMENT;
  }
  void Run(const Launch& launch) const {
    const void* constant =
        WitnessOf(launch).constants_in_runs.emplace_back(Data<void>(launch.input(1)));
    std::ranges::transform(Elements<const float>(launch.input(0)), Data<float>(launch.output(0)),
                           [&](float x) { return x + UnalignedFloat(constant); });
  }
};

struct AddInsteadOnGears : AddInstead {
  explicit AddInsteadOnGears(Node node) {
    RequireSupport(IsStatic(node.input(0).shape), "it needs known sizes");
  }
};

template <typename Kernel>
void OfferMul(OperatorSet& set) {
  set.AddKernel<Kernel>("cpu", "", "Mul");
}

class OwnKernelsTest : public HybridTest {
 protected:
  // x * 2 * (3 * 5), where the last product can be folded.
  std::string Products() {
    ModelBuilder model;
    const std::string x = model.Input("x", {"n", 100});
    const std::string folded = model.Op("Mul", {model.Scalar(3.0F), model.Scalar(5.0F)});
    const std::string y =
        model.Node({.op = "Mul", .inputs = {x, model.Scalar(2.0F)}, .name = "first"});
    model.Output(model.Node({.op = "Mul", .inputs = {y, folded}, .name = "second"}));
    return Save(model);
  }

  void Add(gs_graph_id id, const gs_operators* table) {
    manager_.AddGraph(id, Products(), {{"gears", "n=1;n=2"}, {"ge.compileHybridMode", "1"}},
                      nullptr, {table, &witness_});
  }

  float ResultForOne(gs_graph_id id, int64_t rows) {
    const Tensor x = Tensor::Of<float>({rows, 100}, std::vector<float>(rows * 100, 1));
    Outputs outputs;
    manager_.BuildGraph(id);
    manager_.RunGraph(id, std::array{x.view()}, outputs.allocator());
    return outputs[0].values<float>().back();
  }

  Witness witness_;
};

TEST_F(OwnKernelsTest, TheyComeFirstOnEveryPathOfTheirModelAlone) {
  Add(0, &OperatorTable<OfferMul<AddInstead>>());
  Add(1, nullptr);
  for (const int64_t rows : {1, 2, 3}) {
    EXPECT_EQ(ResultForOne(0, rows), 1 + 2 + 3 * 5);
    EXPECT_EQ(ResultForOne(1, rows), 2 * 3 * 5);
  }
  manager_.ReplaceModel(1, Products(), nullptr,
                        {&OperatorTable<OfferMul<AddInstead>>(), &witness_});
  EXPECT_EQ(ResultForOne(1, 1), 1 + 2 + 3 * 5);
}

TEST_F(OwnKernelsTest, EachNodeIsAttachedOnceBeforeAnyBuildAndItsConstantNeverMoves) {
  Add(0, &OperatorTable<OfferMul<AddInstead>>());
  ASSERT_EQ(witness_.attached.size(), 2);
  for (const int64_t rows : {1, 2, 3}) {
    manager_.SetCompiledFlag(0, false);
    ResultForOne(0, rows);
  }
  ASSERT_EQ(witness_.attached.size(), 2);
  EXPECT_EQ(witness_.attached[0].name, "first");
  EXPECT_EQ(witness_.attached[1].name, "second");
  EXPECT_EQ(UnalignedFloat(witness_.attached[0].constant), 2);
  EXPECT_EQ(UnalignedFloat(witness_.attached[1].constant), 15);
  ASSERT_EQ(witness_.constants_in_runs.size(), 6);
  for (size_t i = 0; i < 6; ++i) {
    EXPECT_EQ(witness_.constants_in_runs[i], witness_.attached[i % 2].constant);
  }
}

TEST_F(OwnKernelsTest, NodesThatOnlyGearsGiveThemAreAttachedByTheBuild) {
  Add(0, &OperatorTable<OfferMul<AddInsteadOnGears>>());
  EXPECT_THAT(witness_.attached, IsEmpty());
  manager_.BuildGraph(0);
  EXPECT_EQ(witness_.attached.size(), 2);
  EXPECT_EQ(ResultForOne(0, 2), 1 + 2 + 3 * 5);
  EXPECT_EQ(ResultForOne(0, 3), 2 * 3 * 5);
}

TEST_F(OwnKernelsTest, ARefusalNamesTheNodeAndABrokenTableIsNotSkipped) {
  witness_.refuses = true;
  EXPECT_TRUE(Fails([&] { Add(0, &OperatorTable<OfferMul<AddInstead>>()); }, GS_INVALID_ARGUMENT,
                    {"first", "not this one"}));
  const gs_operators broken{.struct_size = sizeof(broken), .kernel_count = 1};
  EXPECT_TRUE(Fails([&] { Add(0, &broken); }, GS_INVALID_ARGUMENT, {"own kernels", "NULL"}));
}

}  // namespace
}  // namespace gs::hybrid
