// The vector functions against the C library, over the whole range of float.
#include <gmock/gmock.h>

#include <bit>
#include <cfloat>
#include <cmath>

#include "math_probe.hpp"
#include "reference.hpp"

namespace gs::cpu::test {
namespace {

// Floats of every magnitude, and a fine grid where the functions bend.
std::vector<float> MathArguments() {
  std::vector<float> arguments = {0.0f, -0.0f, FLT_MAX, -FLT_MAX, NAN};
  for (uint32_t bits = 1; bits < std::bit_cast<uint32_t>(FLT_MAX); bits += 200003) {
    arguments.insert(arguments.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  for (int i = -20000; i <= 20000; ++i) arguments.push_back(static_cast<float>(i) / 2999);
  for (int i = -11000; i <= 9000; i += 3) arguments.push_back(static_cast<float>(i) / 100);
  return arguments;
}

struct Accuracy {
  double relative;
  double absolute;
};

void CheckMath(MathFunction function, double (*reference)(double), Accuracy accuracy,
               const std::vector<float>& at_infinities) {
  const std::vector<float> x = MathArguments();
  for (const InstructionSet set : AvailableInstructionSets()) {
    SCOPED_TRACE(NameOf(set));
    EXPECT_THAT(Evaluate(set, function, {-INFINITY, INFINITY}),
                ::testing::Pointwise(::testing::NanSensitiveFloatNear(0), at_infinities));
    const std::vector<float> y = Evaluate(set, function, x);
    for (size_t i = 0; i < x.size(); ++i) {
      const double want = reference(x[i]);
      const bool good =
          std::isnan(want) ? std::isnan(y[i])
          : want > FLT_MAX
              ? y[i] == INFINITY
              : std::abs(y[i] - want) <= accuracy.relative * std::abs(want) + accuracy.absolute;
      ASSERT_TRUE(good) << "at " << x[i] << " it is " << y[i] << ", off by " << y[i] - want;
    }
  }
}

TEST(VectorMath, Exp) {
  CheckMath(MathFunction::kExp, [](double x) { return std::exp(x); }, {2e-7, FLT_TRUE_MIN},
            {0, INFINITY});
}

TEST(VectorMath, Erf) {
  CheckMath(MathFunction::kErf, [](double x) { return std::erf(x); }, {3e-7, FLT_TRUE_MIN},
            {-1, 1});
}

TEST(VectorMath, Tanh) {
  CheckMath(MathFunction::kTanh, [](double x) { return std::tanh(x); }, {4e-7, 0}, {-1, 1});
}

TEST(VectorMath, Sigmoid) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  CheckMath(MathFunction::kSigmoid, sigmoid, {3e-7, 3e-8}, {0, 1});
  CheckMath(MathFunction::kSigmoid, sigmoid, {6e-6, 2 * FLT_MIN}, {0, 1});
}

TEST(VectorMath, Relu) {
  CheckMath(MathFunction::kRelu, [](double x) { return x < 0 ? 0 : x; }, {0, 0}, {0, INFINITY});
}

TEST(VectorMath, Gelu) {
  CheckMath(MathFunction::kGelu, exact::Gelu, {1e-7, 5e-7}, {NAN, INFINITY});
  CheckMath(MathFunction::kGelu, exact::Gelu, {5e-4, 1e-8}, {NAN, INFINITY});
}

TEST(VectorMath, GeluTanh) {
  CheckMath(MathFunction::kGeluTanh, exact::GeluTanh, {3e-7, 5e-8}, {NAN, INFINITY});
  CheckMath(MathFunction::kGeluTanh, exact::GeluTanh, {1e-5, 1e-14}, {NAN, INFINITY});
}

}  // namespace
}  // namespace gs::cpu::test
