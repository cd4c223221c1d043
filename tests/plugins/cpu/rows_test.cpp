// Norms and softmax against plain loops.
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "all_kernels.hpp"
#include "reference.hpp"

namespace gs::cpu::test {
namespace {

// Returns y, the mean and the inverse deviation.
std::vector<exact::Tensor> PlainNorm(const std::vector<HostTensor>& inputs, size_t axis,
                                     double epsilon, bool centered) {
  const exact::Tensor x = exact::From(inputs[0]);
  const auto count = static_cast<double>(ElementCount(MakeShape(x.sizes), axis));
  const exact::Tensor mean = exact::Reduce(x, axis, x.sizes.size(), 0, [&](double sum, double v) {
    return centered ? sum + v / count : 0;
  });
  const exact::Tensor deviation = exact::Combine(x, mean, std::minus());
  const exact::Tensor inverse =
      exact::Map(exact::Reduce(deviation, axis, x.sizes.size(), epsilon,
                               [&](double sum, double v) { return sum + v * v / count; }),
                 [](double variance) { return 1 / std::sqrt(variance); });
  exact::Tensor y = exact::Combine(exact::Combine(deviation, inverse, std::multiplies()),
                                   exact::From(inputs[1]), std::multiplies());
  if (inputs.size() > 2) y = exact::Combine(y, exact::From(inputs[2]), std::plus());
  return {y, mean, inverse};
}

TEST(Norm, MatchesAPlainLoopOnAnyAxisWithAnyParameters) {
  for (unsigned seed = 0; seed < 80; ++seed) {
    Dice dice(seed);
    const bool centered = seed % 3 != 0;
    Sizes sizes = dice.Shape(dice.Between(0, 3), 4);
    sizes.push_back(dice.Between(1, 150));
    const int64_t axis = dice.Between(0, std::ssize(sizes) - 1);
    const auto parameter = [&] {
      return dice.Floats(dice.OneIn(3) ? dice.Shrink(sizes)
                                       : Sizes(sizes.begin() + axis, sizes.end()));
    };
    std::vector<HostTensor> inputs = {dice.Floats(sizes), parameter()};
    if (centered && dice.OneIn(2)) inputs.push_back(parameter());
    std::vector<exact::Tensor> expected = PlainNorm(inputs, axis, 0.01, centered);
    expected.resize(centered ? dice.Between(1, 3) : 1);
    exact::ExpectKernel({.op = centered ? "LayerNormalization" : "RMSNormalization",
                         .attributes = {{"axis", dice.OneIn(2) ? axis : axis - std::ssize(sizes)},
                                        {"epsilon", 0.01f}},
                         .inputs = inputs},
                        expected);
  }
}

TEST(Norm, SharesManyRowsAmongThreads) {
  Dice dice(1);
  const std::vector<HostTensor> inputs = {dice.Floats({211, 197}), dice.Floats({197})};
  exact::ExpectKernel({.op = "LayerNormalization", .inputs = inputs},
                      PlainNorm(inputs, 1, 1e-5, true));
}

TEST(Norm, KeepsASmallVarianceAroundALargeMean) {
  Dice dice(2);
  std::vector<float> x = dice.Floats({100}).values<float>();
  for (float& value : x) value += 3000;
  const std::vector<HostTensor> inputs = {HostTensor::Of<float>({1, 100}, x), dice.Floats({100})};
  exact::ExpectKernel({.op = "LayerNormalization", .inputs = inputs},
                      PlainNorm(inputs, 1, 1e-5, true), 5e-3);
}

void CheckSoftmax(const HostTensor& x, size_t first, size_t last, KernelCall call) {
  const exact::Tensor logarithm = exact::LogSoftmax(exact::From(x), first, last);
  call.inputs = {x};
  call.op = "LogSoftmax";
  exact::ExpectKernel(call, {logarithm}, 2e-6);
  call.op = "Softmax";
  exact::ExpectKernel(call, {exact::Map(logarithm, [](double v) { return std::exp(v); })}, 3e-7);
}

TEST(Softmax, MatchesAPlainLoopOnAnyAxis) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    Sizes sizes = dice.Shape(dice.Between(1, 4), 4);
    sizes[dice.Between(0, std::ssize(sizes) - 1)] = dice.Between(1, 100);
    const int64_t axis = dice.Between(0, std::ssize(sizes) - 1);
    CheckSoftmax(dice.Floats(sizes), axis, axis + 1, {.attributes = {{"axis", axis}}});
  }
}

TEST(Softmax, SharesRowsAndColumnsAmongThreads) {
  Dice dice(3);
  const HostTensor x = dice.Floats({5, 61, 99});
  CheckSoftmax(x, 2, 3, {});
  CheckSoftmax(x, 1, 2, {.attributes = {{"axis", int64_t{-2}}}});
}

TEST(Softmax, FlattensFromTheAxisBeforeOpset13) {
  Dice dice(4);
  const HostTensor x = dice.Floats({2, 3, 4, 5});
  CheckSoftmax(x, 1, 4, {.opset = 11});
  CheckSoftmax(x, 2, 4, {.opset = 12, .attributes = {{"axis", int64_t{2}}}});
}

TEST(Softmax, TakesHugeAndSpecialValues) {
  const HostTensor x =
      HostTensor::Of<float>({5, 3}, {1e4, 1e4 + 1, 1e4 + 2, -FLT_MAX, 0, -INFINITY, 1, NAN, 2,
                                     -INFINITY, -INFINITY, -INFINITY, INFINITY, 0, 1});
  CheckSoftmax(x, 1, 2, {});
  CheckSoftmax(x, 0, 1, {.attributes = {{"axis", int64_t{0}}}});
}

TEST(Softmax, GivesAMaskedElementExactlyZero) {
  const HostTensor x = HostTensor::Of<float>({4}, {0, -95, -10000, -FLT_MAX});
  for (Device* device : TestDevices()) {
    const auto y = RunKernel(OperatorTable<AddAllKernels>(), *device,
                             {.op = "Softmax", .inputs = {x}, .outputs = {x}});
    EXPECT_EQ(y[0].values<float>(), (std::vector<float>{1, 0, 0, 0})) << Describe(*device);
  }
}

}  // namespace
}  // namespace gs::cpu::test
