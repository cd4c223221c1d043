// The element-wise kernels against plain loops, on every instruction set.
#include <bit>
#include <numbers>

#include "expectations.hpp"

namespace gs::cpu::test {
namespace {

// Every magnitude, a dense sweep where functions bend, and the special values.
std::vector<float> HardFloats() {
  std::vector<float> values = {0, -0.0f, kInfinity, -kInfinity, kNan, 0.5f, -0.5f, 1, 8388607.5f};
  for (uint64_t bits = 1; bits <= UINT32_MAX; bits += 3000017) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int i = -600; i < 600; ++i) values.push_back(static_cast<float>(i) * 0.0173f);
  return values;
}

struct FunctionCase {
  const char* op;
  double (*exact)(double);
  double absolute_error = 0;  // Beside a relative one of 1e-6.
  Attributes attributes;
};

double ExactGeluTanh(double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x * (1 + std::tanh(inner)) / 2;
}

std::vector<FunctionCase> FunctionCases() {
  return {
      {"Abs", std::fabs},
      {"Neg", [](double x) { return -x; }},
      {"Relu", [](double x) { return x < 0 ? 0 : x; }},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 1e-9},
      {"Tanh", std::tanh},
      {"Erf", std::erf},
      {"Exp", std::exp},
      {"Log", std::log},
      {"Sqrt", std::sqrt},
      {"Reciprocal", [](double x) { return 1 / x; }},
      {"Sin", std::sin, 2e-7},
      {"Cos", std::cos, 2e-7},
      {"Floor", std::floor},
      {"Ceil", std::ceil},
      {"Gelu", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }, 3e-7},
      {"Gelu", ExactGeluTanh, 3e-7, {{"approximate", "tanh"}}},
  };
}

template <typename T>
void ExpectFunction(Device& device, const FunctionCase& function, const std::vector<T>& inputs) {
  const std::vector<T> results = RunGeneral(device, {.op = function.op,
                                                     .attributes = function.attributes,
                                                     .inputs = {List(inputs)},
                                                     .outputs = {List(inputs)}})[0]
                                     .template values<T>();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto expected = static_cast<T>(function.exact(inputs[i]));
    if (std::isnan(expected) && std::isinf(inputs[i])) continue;  // Gelu's formula, not its limit.
    const double allowed = 1e-6 * std::abs(expected) + function.absolute_error + 1e-44;
    const bool matches =
        std::isfinite(expected)
            ? std::abs(results[i] - expected) <= allowed
            : results[i] == expected || (std::isnan(expected) && std::isnan(results[i]));
    ASSERT_TRUE(matches) << function.op << "(" << inputs[i] << ") is " << results[i] << ", not "
                         << expected << ", on " << Describe(device);
  }
}

TEST(Elementwise, FunctionsMatchTheCLibrary) {
  const std::vector<float> inputs = HardFloats();
  for (const FunctionCase& function : FunctionCases()) {
    for (Device* device : TestDevices()) ExpectFunction(*device, function, inputs);
    ExpectFunction(*TestDevices()[0], function, std::vector<double>(inputs.begin(), inputs.end()));
  }
}

TEST(Elementwise, EveryLengthEndsWhereItShould) {
  std::mt19937 random(1);
  for (int64_t length = 0; length <= 35; ++length) {
    const HostTensor x = RandomWhole<float>({length}, random);
    ExpectOutput("Neg", {x}, Tabulate<float>({length}, [&](const Sizes& at) {
                   return -ValueAt<float>(x, at);
                 }));
    ExpectOutput("Less", {x, Scalar(0.0f)}, Tabulate<bool>({length}, [&](const Sizes& at) {
                   return ValueAt<float>(x, at) < 0;
                 }));
  }
}

// The shape that all of them broadcast to.
Sizes JointSizes(const std::vector<HostTensor>& tensors) {
  Sizes joint;
  for (const HostTensor& tensor : tensors) {
    if (tensor.sizes.size() > joint.size()) {
      joint.insert(joint.begin(), tensor.sizes.size() - joint.size(), 1);
    }
    std::transform(tensor.sizes.rbegin(), tensor.sizes.rend(), joint.rbegin(), joint.rbegin(),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  return joint;
}

template <typename T, typename Result = T>
void ExpectBinary(const char* op, const HostTensor& a, const HostTensor& b,
                  const std::type_identity_t<std::function<Result(T, T)>>& function) {
  ExpectOutput(op, {a, b}, Tabulate<Result>(JointSizes({a, b}), [&](const Sizes& at) {
                 return function(ValueAt<T>(a, at), ValueAt<T>(b, at));
               }));
}

template <typename T>
void ExpectRandomBroadcasts(std::mt19937& random) {
  const Sizes sizes = RandomSizes(random);
  const HostTensor a = RandomWhole<T>(Shrunk(sizes, random), random);
  const HostTensor b = RandomWhole<T>(Shrunk(sizes, random), random, 1, 9);
  ExpectBinary<T>("Add", a, b, std::plus<T>());
  ExpectBinary<T>("Sub", a, b, std::minus<T>());
  ExpectBinary<T>("Mul", a, b, std::multiplies<T>());
  ExpectBinary<T>("Div", a, b, std::divides<T>());
  ExpectBinary<T>("Max", a, b, [](T x, T y) { return std::max(x, y); });
  ExpectBinary<T>("Min", a, b, [](T x, T y) { return std::min(x, y); });
  ExpectBinary<T, bool>("Equal", a, b, std::equal_to<T>());
  ExpectBinary<T, bool>("Greater", a, b, std::greater<T>());
  ExpectBinary<T, bool>("GreaterOrEqual", a, b, std::greater_equal<T>());
  ExpectBinary<T, bool>("Less", a, b, std::less<T>());
  ExpectBinary<T, bool>("LessOrEqual", a, b, std::less_equal<T>());

  const HostTensor condition = RandomWhole<bool>(Shrunk(sizes, random), random, 0, 1);
  ExpectOutput("Where", {condition, a, b},
               Tabulate<T>(JointSizes({condition, a, b}), [&](const Sizes& at) {
                 return ValueAt<T>(ValueAt<bool>(condition, at) ? a : b, at);
               }));
}

TEST(Elementwise, BroadcastsMatchAPlainLoop) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 30; ++trial) ExpectRandomBroadcasts<float>(random);
  for (int trial = 0; trial < 5; ++trial) {
    ExpectRandomBroadcasts<int64_t>(random);
    ExpectRandomBroadcasts<uint8_t>(random);
  }
}

TEST(Elementwise, ThreadsSplitLargeTensorsInTheMiddleOfRows) {
  std::mt19937 random(3);
  const HostTensor a = RandomWhole<float>({7, 53, 211}, random);
  for (const Sizes& sizes : {Sizes{7, 53, 211}, Sizes{211}, Sizes{7, 1, 211}, Sizes{53, 1}}) {
    ExpectBinary<float>("Sub", a, RandomWhole<float>(sizes, random), std::minus<>());
  }
}

TEST(Elementwise, VariadicOperatorsTakeAnyNumberOfInputs) {
  const HostTensor one = Scalar(1.0f);
  const HostTensor row = List<float>({2, 5});
  const HostTensor column = HostTensor::Of<float>({2, 1}, {0, 3});
  ExpectOutput("Sum", {one, one, row, column}, HostTensor::Of<float>({2, 2}, {4, 7, 7, 10}));
  ExpectOutput("Mean", {one, row, column}, HostTensor::Of<float>({2, 2}, {1, 2, 2, 3}));
  ExpectOutput("Max", {one, row, column}, HostTensor::Of<float>({2, 2}, {2, 5, 3, 5}));
  ExpectOutput("Min", {row}, row);
  ExpectOutput("Mean", {Scalar(1.0), Scalar(2.0)}, Scalar(1.5));
}

TEST(Elementwise, NanSurvivesChoicesAndFailsComparisons) {
  const HostTensor a = List<float>({kNan, 1, kNan, -kInfinity});
  const HostTensor b = List<float>({2, kNan, kNan, 3});
  ExpectOutput("Max", {a, b}, List<float>({kNan, kNan, kNan, 3}));
  ExpectOutput("Min", {a, b}, List<float>({kNan, kNan, kNan, -kInfinity}));
  ExpectOutput("Clip", {a, Scalar(-2.0f), Scalar(0.0f)}, List<float>({kNan, 0, kNan, -2}));
  ExpectOutput("IsNaN", {a}, List<bool>({true, false, true, false}));
  ExpectOutput("LessOrEqual", {a, b}, List<bool>({false, false, false, true}));
  ExpectOutput("GreaterOrEqual", {b, a}, List<bool>({false, false, false, true}));
  ExpectOutput("Equal", {a, a}, List<bool>({false, true, false, true}));
  ExpectOutput("Max", {Scalar(1.0), Scalar<double>(kNan)}, Scalar<double>(kNan));
}

TEST(Elementwise, ClipTakesItsBoundsFromInputsOrAttributes) {
  const HostTensor x = List<int32_t>({-5, 0, 5});
  ExpectOutput("Clip", {x}, x);
  ExpectOutput("Clip", {x, {}, Scalar(1)}, List<int32_t>({-5, 0, 1}));
  ExpectOutput("Clip", {x, Scalar(3), Scalar(1)}, List<int32_t>({1, 1, 1}));
  ExpectOutputs({.op = "Clip",
                 .opset = 6,
                 .attributes = {{"min", -1.5f}},
                 .inputs = {List<float>({-5, 5})},
                 .outputs = {List<float>({-1.5f, 5})}});
}

TEST(Elementwise, IntegersWrapAroundAndNeverTrap) {
  const HostTensor lowest = Scalar<int64_t>(INT64_MIN);
  const HostTensor minus_one = Scalar<int64_t>(-1);
  ExpectOutput("Add", {lowest, minus_one}, Scalar<int64_t>(INT64_MAX));
  ExpectOutput("Mul", {Scalar<uint16_t>(65535), Scalar<uint16_t>(65535)}, Scalar<uint16_t>(1));
  ExpectOutput("Div", {lowest, minus_one}, lowest);
  ExpectOutput("Div", {Scalar<uint32_t>(7), Scalar<uint32_t>(UINT32_MAX)}, Scalar<uint32_t>(0));
  ExpectOutput("Mod", {lowest, minus_one}, Scalar<int64_t>(0));
  ExpectOutput("Neg", {lowest}, lowest);
  ExpectOutput("Abs", {List<int8_t>({-128, -3, 3})}, List<int8_t>({-128, 3, 3}));
  ExpectOutput("Relu", {List<int32_t>({-3, 3})}, List<int32_t>({0, 3}));
  for (const char* op : {"Div", "Mod"}) {
    const HostTensor x = List<int32_t>({1, 0});
    ExpectError({.op = op, .inputs = {x, x}, .outputs = {x}}, GS_INVALID_ARGUMENT, "by zero");
  }
  ExpectOutput("Div", {Scalar(1.0f), Scalar(0.0f)}, Scalar(kInfinity));
}

TEST(Elementwise, ModFollowsTheDivisorAndFmodTheDividend) {
  const std::vector<HostTensor> inputs = {List<int32_t>({7, -7, 7, -7, -6}),
                                          List<int32_t>({3, 3, -3, -3, 3})};
  const Attributes fmod = {{"fmod", int64_t{1}}};
  ExpectOutput("Mod", inputs, List<int32_t>({1, 2, -2, -1, 0}));
  ExpectOutput("Mod", inputs, List<int32_t>({1, -1, 1, -1, 0}), fmod);
  ExpectOutput("Mod", {Scalar(-5.5f), Scalar(2.0f)}, Scalar(-1.5f), fmod);
}

TEST(Elementwise, PowersAreExactWhereTheyCanBe) {
  const HostTensor x = List<float>({-3, 4});
  ExpectOutput("Pow", {x, HostTensor::Of<float>({3, 1}, {2, 3, 0.5f})},
               HostTensor::Of<float>({3, 2}, {9, 16, -27, 64, kNan, 2}));
  ExpectOutput("Pow", {x, List<float>({2, 3})}, List<float>({9, 64}));
  ExpectOutput("Pow", {x, Scalar<uint32_t>(3)}, List<float>({-27, 64}));
  ExpectOutput("Pow", {Scalar<int64_t>(3), Scalar<int64_t>(39)},
               Scalar<int64_t>(4052555153018976267));
  ExpectOutput("Pow", {List<int32_t>({-1, 1, 2}), Scalar(-3)}, List<int32_t>({-1, 1, 0}));
  ExpectOutput("Pow", {Scalar(10), Scalar(0.5f)}, Scalar(3));
}

TEST(Elementwise, LogicHasItsTruthTables) {
  const HostTensor a = List<bool>({false, false, true, true});
  const HostTensor b = List<bool>({false, true, false, true});
  ExpectOutput("And", {a, b}, List<bool>({false, false, false, true}));
  ExpectOutput("Or", {a, b}, List<bool>({false, true, true, true}));
  ExpectOutput("Xor", {a, b}, List<bool>({false, true, true, false}));
  ExpectOutput("Equal", {a, b}, List<bool>({true, false, false, true}));
  ExpectOutput("Not", {a}, List<bool>({true, true, false, false}));
}

TEST(Elementwise, OtherTypesAreDeclinedByName) {
  const HostTensor half = HostTensor::Blank(GS_FLOAT16, {1});
  ExpectError({.op = "Add", .inputs = {half, half}, .outputs = {half}}, GS_UNSUPPORTED,
              "no Add of float16");
  ExpectError({.op = "Pow", .inputs = {Scalar(1.0f), half}, .outputs = {Scalar(1.0f)}},
              GS_UNSUPPORTED, "no Pow of float32 and float16");
}

}  // namespace
}  // namespace gs::cpu::test
