// Linear, MatMul, Gemm and the product under them, against plain loops.
#include <gmock/gmock.h>

#include <cmath>

#include "all_kernels.hpp"
#include "products/gemm.hpp"
#include "products/kernels.hpp"
#include "reference.hpp"

namespace gs::cpu::test {
namespace {

struct LinearCase {
  Sizes x;
  int64_t columns;
  bool transposed = false;
  bool bias = true;
  std::string activation = "none";
  std::vector<Sizes> residual;  // One shape, or none.
};

void CheckLinear(const LinearCase& test, Dice& dice) {
  const int64_t depth = test.x.back();
  const HostTensor x = dice.Floats(test.x);
  const HostTensor weight =
      dice.Floats(test.transposed ? Sizes{test.columns, depth} : Sizes{depth, test.columns});
  const HostTensor bias = test.bias ? dice.Floats({test.columns}).AsConstant() : HostTensor{};
  const HostTensor residual = test.residual.empty() ? HostTensor{} : dice.Floats(test.residual[0]);

  exact::Tensor y = exact::MatMul(
      exact::From(x),
      exact::Transpose(exact::From(weight), test.transposed ? Sizes{1, 0} : Sizes{0, 1}));
  if (test.bias) y = exact::Combine(y, exact::From(bias), std::plus());
  if (test.activation == "relu") y = exact::Map(y, [](double v) { return std::max(v, 0.0); });
  if (test.activation == "gelu") y = exact::Map(y, exact::Gelu);
  if (test.activation == "gelu_tanh") y = exact::Map(y, exact::GeluTanh);
  if (!test.residual.empty()) y = exact::Combine(y, exact::From(residual), std::plus());
  exact::ExpectKernel(
      {.domain = "gearshift",
       .op = "Linear",
       .attributes = {{"activation", test.activation}, {"transB", int64_t{test.transposed}}},
       .inputs = {x, weight.AsConstant(), bias, residual}},
      {y}, 5e-5);
}

TEST(Linear, CoversEveryTileShape) {
  Dice dice(1);
  for (int64_t rows = 1; rows <= 9; ++rows) {
    for (const int64_t columns : {1, 4, 8, 13, 16, 31, 32, 48, 49}) {
      CheckLinear({.x = {rows, 7}, .columns = columns, .bias = rows % 2 == 0}, dice);
    }
  }
}

TEST(Linear, MatchesTheUnfusedGraphOnRandomCases) {
  const std::string activations[] = {"none", "relu", "gelu", "gelu_tanh"};
  for (unsigned seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    LinearCase test{.x = dice.Shape(dice.Between(0, 2), 7),
                    .columns = dice.Between(1, 130),
                    .transposed = dice.OneIn(2),
                    .bias = dice.OneIn(2),
                    .activation = activations[seed % 4]};
    Sizes product = test.x;
    product.push_back(test.columns);
    if (!dice.OneIn(4)) test.residual = {dice.OneIn(2) ? product : dice.Shrink(product)};
    test.x.push_back(dice.Between(1, 90));
    CheckLinear(test, dice);
  }
}

TEST(Linear, SumsADeepProductInSeveralPassesOnSeveralThreads) {
  Dice dice(2);
  CheckLinear({{1, 1100}, 203, true, true, "gelu", {{1, 203}}}, dice);
  CheckLinear({{101, 1031}, 53, false, true, "relu", {{101, 53}}}, dice);
  CheckLinear({{19, 1100}, 67, false, false}, dice);
}

TEST(Linear, FollowsAResidualThatIsLargerThanTheProduct) {
  Dice dice(3);
  CheckLinear({.x = {1, 5}, .columns = 19, .residual = {{2, 3, 19}}}, dice);
  CheckLinear({.x = {4, 5}, .columns = 1, .residual = {{4, 21}}}, dice);
  CheckLinear({.x = {3, 1, 5}, .columns = 6, .residual = {{3, 6}}}, dice);
  CheckLinear({.x = {5}, .columns = 6, .residual = {{1, 1, 6}}}, dice);
}

TEST(Linear, WithNoDepthIsItsEpilogueOfZero) {
  Dice dice(4);
  CheckLinear({{3, 0}, 19, false, true, "gelu", {{3, 19}}}, dice);
  CheckLinear({{3, 0}, 64, true, false}, dice);
}

TEST(Linear, NamesALayoutForEachFormOfItsBytes) {
  const gs_operators& table = OperatorTable<AddLinearKernel>();
  gs_tensor square{GS_FLOAT32, GS_TENSOR_CONSTANT, MakeShape({64, 64}), {}};
  const gs_tensor* inputs[] = {&square, &square};
  std::vector<std::string> layouts;
  for (const InstructionSet set : AvailableInstructionSets()) {
    for (const int64_t transposed : {0, 1}) {
      Device device(1, set);
      const gs_attribute attribute{"transB", &transposed, 1, GS_ATTRIBUTE_INT};
      const gs_node node{sizeof(gs_node), inputs, 2,         nullptr,     0,
                         &attribute,      1,      "product", "gearshift", "Linear"};
      std::max_align_t parameters[16]{};
      ASSERT_LE(table.kernels[0]->parameter_bytes, sizeof(parameters));
      const char* variant = nullptr;
      Check(table.kernels[0]->claim(device.handle(), &node, parameters, &variant));
      EXPECT_STREQ(variant, NameOf(set));
      const gs_launch launch{sizeof(gs_launch), &node, parameters};
      gs_weight_form form{sizeof(gs_weight_form)};
      table.kernels[0]->describe_weight(&launch, 1, &form);
      EXPECT_THAT(layouts, testing::Not(testing::Contains(form.layout)));
      layouts.emplace_back(form.layout);
    }
  }
}

TEST(Linear, DeclinesWhatItCannotRunAndSaysWhy) {
  const auto declines = [](const HostTensor& x, const HostTensor& weight, const char* reason) {
    const KernelCall call{.domain = "gearshift", .op = "Linear", .inputs = {x, weight}};
    EXPECT_THAT([&] { RunKernel(OperatorTable<AddAllKernels>(), *TestDevices()[0], call); },
                testing::Throws<Error>(
                    testing::AllOf(testing::Property(&Error::code, GS_UNSUPPORTED),
                                   testing::Property(&Error::what, testing::HasSubstr(reason)))));
  };
  const HostTensor floats = HostTensor::Blank(GS_FLOAT32, {2, 2});
  const HostTensor doubles = HostTensor::Blank(GS_FLOAT64, {2, 2});
  declines(doubles, doubles.AsConstant(), "input 0 is float64");
  declines(floats, floats, "constant weight");
}

void CheckMatMul(const Sizes& a_sizes, const Sizes& b_sizes, Dice& dice) {
  const HostTensor a = dice.Floats(a_sizes);
  const HostTensor b = dice.Floats(b_sizes);
  exact::ExpectKernel({.op = "MatMul", .inputs = {a, b}},
                      {exact::MatMul(exact::From(a), exact::From(b))}, 5e-5);
}

TEST(MatMul, BroadcastsRandomBatches) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    Dice dice(seed);
    const Sizes batch = dice.Shape(dice.Between(0, 3), 3);
    const Sizes sizes = dice.Shape(3, 55);
    Sizes a = dice.Shrink(batch);
    Sizes b = dice.Shrink(batch);
    a.insert(a.end(), {sizes[0], sizes[1]});
    b.insert(b.end(), {sizes[1], sizes[2]});
    CheckMatMul(a, b, dice);
  }
}

TEST(MatMul, TakesVectorsAndEmptyDepths) {
  Dice dice(5);
  CheckMatMul({37}, {37}, dice);
  CheckMatMul({37}, {2, 3, 37, 5}, dice);
  CheckMatMul({2, 3, 5, 37}, {37}, dice);
  CheckMatMul({2, 3, 0}, {2, 0, 17}, dice);
}

TEST(MatMul, SharesThePackingOfALargeOperand) {
  Dice dice(6);
  CheckMatMul({2, 3, 300}, {2, 300, 333}, dice);
}

TEST(MatMul, KeepsNaNAndInfinityToTheirRowsAndColumns) {
  const HostTensor a = HostTensor::Of<float>({3, 2}, {1, 2, NAN, 1, 0, 1});
  const HostTensor b = HostTensor::Of<float>({2, 3}, {1, INFINITY, 2, 3, 4, 5});
  exact::ExpectKernel({.op = "MatMul", .inputs = {a, b}},
                      {{{3, 3}, {7, INFINITY, 12, NAN, NAN, NAN, 3, NAN, 5}}});
}

TEST(Gemm, AppliesItsAttributesOnRandomCases) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    Dice dice(seed);
    const Sizes sizes = dice.Shape(3, 70);
    const bool transpose_a = (seed & 1) != 0;
    const bool transpose_b = (seed & 2) != 0;
    const float alpha = dice.OneIn(2) ? 1 : -0.75f;
    const float beta = static_cast<float>(dice.Between(0, 3)) / 2;
    const HostTensor a = dice.Floats({sizes[transpose_a ? 1 : 0], sizes[transpose_a ? 0 : 1]});
    const HostTensor b = dice.Floats({sizes[transpose_b ? 2 : 1], sizes[transpose_b ? 1 : 2]});
    const HostTensor c =
        dice.OneIn(5) ? HostTensor{} : dice.Floats(dice.Shrink({sizes[0], sizes[2]}));

    const auto oriented = [](const HostTensor& matrix, bool transposed) {
      return transposed ? exact::Transpose(exact::From(matrix), {1, 0}) : exact::From(matrix);
    };
    const exact::Tensor y = exact::Combine(
        exact::MatMul(oriented(a, transpose_a), oriented(b, transpose_b)),
        c.type != 0 ? exact::From(c) : exact::Tensor{{}, {0}},
        [&](double product, double addend) { return alpha * product + beta * addend; });
    exact::ExpectKernel({.op = "Gemm",
                         .attributes = {{"alpha", alpha},
                                        {"beta", beta},
                                        {"transA", int64_t{transpose_a}},
                                        {"transB", int64_t{transpose_b}}},
                         .inputs = {a, b, c}},
                        {y});
  }
}

TEST(GemmPlan, GivesTheSameBitsWhateverTheCaches) {
  constexpr GemmSizes kSizes{45, 210, 101};
  Dice dice(7);
  const std::vector<float> a = dice.Floats({kSizes.rows, kSizes.depth}).values<float>();
  const std::vector<float> b = dice.Floats({kSizes.depth, kSizes.columns}).values<float>();
  for (const InstructionSet set : AvailableInstructionSets()) {
    const PanelLayout layout(set, kSizes.depth, kSizes.columns);
    std::vector<float> packed(layout.element_count());
    layout.Pack({b.data(), kSizes.columns}, packed.data());
    const auto multiply = [&](size_t threads, const Caches& caches) {
      Device device(threads, set, caches);
      std::vector<float> c(kSizes.rows * kSizes.columns, NAN);
      GemmPlan(device, kSizes)
          .Run(device, {a.data(), kSizes.depth, packed.data(), c.data(), kSizes.columns});
      return c;
    };
    const std::vector<float> in_one_block = multiply(1, {1 << 20, 1 << 24});
    EXPECT_EQ(multiply(1, {1 << 10, 1 << 12}), in_one_block) << NameOf(set);
    EXPECT_EQ(multiply(3, {1 << 12, 1 << 15}), in_one_block) << NameOf(set);
  }
}

}  // namespace
}  // namespace gs::cpu::test
