// The functions of real numbers, in float64. They also serve float32 where no vector loop does.
#include <numbers>

#include "kernels/loops.hpp"
#include "kernels/map_elements.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

template <typename Function>
struct InFloat64 {
  template <typename T, typename... Parameters>
  auto operator()(T x, Parameters... parameters) const {
    const auto result = Function{}(x, parameters...);
    return static_cast<std::conditional_t<std::is_same_v<decltype(result), const bool>, bool, T>>(
        result);
  }
};

// For a function of one, two or three doubles.
template <typename Function>
TileLoop* LoopOfReals(gs_type type, Function /*function*/) {
  return WithType(Reals{}, type, []<typename T>(T) {
    if constexpr (std::is_invocable_v<Function, double>) {
      return &MapElements<InFloat64<Function>, T>;
    } else if constexpr (std::is_invocable_v<Function, double, double>) {
      return &MapElements<InFloat64<Function>, T, T>;
    } else {
      return &MapElements<InFloat64<Function>, T, T, T>;
    }
  });
}

double SigmoidOf(double x) { return 1 / (1 + std::exp(-x)); }
double SoftplusOf(double x) { return Larger(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double HardSigmoidOf(double x, double alpha, double beta) {
  return Smaller(Larger(alpha * x + beta, 0.0), 1.0);
}

double GeluTanhOf(double x) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * (1 + std::tanh(kSlope * (x + 0.044715 * x * x * x))) / 2;
}

constexpr auto kLeakyReluOf = [](double x, double slope) { return x < 0 ? x * slope : x; };
constexpr auto kThresholdedReluOf = [](double x, double alpha) { return x > alpha ? x : 0; };
constexpr auto kCeluOf = [](double x, double alpha) {
  return x < 0 ? alpha * std::expm1(x / alpha) : x;
};
constexpr auto kSeluOf = [](double x, double alpha, double gamma) {
  return gamma * (x < 0 ? alpha * std::expm1(x) : x);
};
constexpr auto kShrinkOf = [](double x, double lambda, double bias) {
  if (x < -lambda) return x + bias;
  return x > lambda ? x - bias : 0;
};
constexpr auto kIsEither = [](double x, double a, double b) { return x == a || x == b; };

}  // namespace

TileLoop* RealLoop(Operation operation, gs_type type) {
  const auto loop = [type](auto function) { return LoopOfReals(type, function); };
  using enum Operation;
  switch (operation) {
    case kExp: return loop([](double x) { return std::exp(x); });
    case kLog: return loop([](double x) { return std::log(x); });
    case kSqrt: return loop([](double x) { return std::sqrt(x); });
    case kReciprocal: return loop([](double x) { return 1 / x; });
    case kErf: return loop([](double x) { return std::erf(x); });
    case kFloor: return loop([](double x) { return std::floor(x); });
    case kCeil: return loop([](double x) { return std::ceil(x); });
    case kRound: return loop([](double x) { return std::nearbyint(x); });
    case kIsNaN: return loop([](double x) { return std::isnan(x); });
    case kIsInf: return loop(kIsEither);

    case kSin: return loop([](double x) { return std::sin(x); });
    case kCos: return loop([](double x) { return std::cos(x); });
    case kTan: return loop([](double x) { return std::tan(x); });
    case kAsin: return loop([](double x) { return std::asin(x); });
    case kAcos: return loop([](double x) { return std::acos(x); });
    case kAtan: return loop([](double x) { return std::atan(x); });
    case kSinh: return loop([](double x) { return std::sinh(x); });
    case kCosh: return loop([](double x) { return std::cosh(x); });
    case kTanh: return loop([](double x) { return std::tanh(x); });
    case kAsinh: return loop([](double x) { return std::asinh(x); });
    case kAcosh: return loop([](double x) { return std::acosh(x); });
    case kAtanh: return loop([](double x) { return std::atanh(x); });

    case kSigmoid: return loop([](double x) { return SigmoidOf(x); });
    case kSwish: return loop([](double x, double alpha) { return x * SigmoidOf(alpha * x); });
    case kHardSigmoid:
      return loop([](double x, double a, double b) { return HardSigmoidOf(x, a, b); });
    case kHardSwish: return loop([](double x) { return x * HardSigmoidOf(x, 1.0 / 6, 0.5); });
    case kSoftplus: return loop([](double x) { return SoftplusOf(x); });
    case kMish: return loop([](double x) { return x * std::tanh(SoftplusOf(x)); });
    case kSoftsign: return loop([](double x) { return x / (1 + std::abs(x)); });
    case kGelu: return loop([](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; });
    case kGeluTanh: return loop([](double x) { return GeluTanhOf(x); });
    case kLeakyRelu: return loop(kLeakyReluOf);
    case kThresholdedRelu: return loop(kThresholdedReluOf);
    case kCelu: return loop(kCeluOf);
    case kSelu: return loop(kSeluOf);
    case kShrink: return loop(kShrinkOf);
    default: return nullptr;
  }
}

}  // namespace gs::cpu::general
