// The element-wise operators, Cast and Where.
#include <cfloat>
#include <cmath>

#include "gearshift/ops/elementwise/activations.hpp"
#include "gearshift/ops/elementwise/fused_activations.hpp"
#include "operators/general/mapping.hpp"

namespace gs::gpu::general {
namespace {

struct MappedOperator {
  const char* op;
  OperationCode code;
  const ops::TypeSet* types = &kDeviceFloats;
  const char* domain = "";
};

// clang-format off
constexpr MappedOperator kMappedOperators[] = {
    {"Add", kAdd, &kDeviceNumbers}, {"Sub", kSub, &kDeviceNumbers}, {"Mul", kMul, &kDeviceNumbers},
    {"Div", kDiv, &kDeviceNumbers}, {"Mod", kMod, &kDeviceNumbers}, {"Pow", kPow},
    {"Max", kMax, &kDeviceNumbers}, {"Min", kMin, &kDeviceNumbers}, {"Sum", kAdd}, {"Mean", kAdd},
    {"Neg", kNeg, &kDeviceNumbers}, {"Abs", kAbs, &kDeviceNumbers},
    {"Sign", kSign, &kDeviceNumbers}, {"Clip", kClip, &kDeviceNumbers},
    {"Cast", kCopy, &kDeviceNumbers}, {"CastLike", kCopy, &kDeviceNumbers},

    {"Equal", kEqual, &kDeviceNumbers}, {"Where", kWhere, &kDeviceWholes},
    {"Greater", kGreater, &kDeviceNumbers}, {"GreaterOrEqual", kGreaterOrEqual, &kDeviceNumbers},
    {"Less", kLess, &kDeviceNumbers}, {"LessOrEqual", kLessOrEqual, &kDeviceNumbers},
    {"IsNaN", kIsNaN}, {"IsInf", kIsEither},
    {"And", kAnd, &kDeviceWholes}, {"BitwiseAnd", kAnd, &kDeviceWholes},
    {"Or", kOr, &kDeviceWholes}, {"BitwiseOr", kOr, &kDeviceWholes},
    {"Xor", kXor, &kDeviceWholes}, {"BitwiseXor", kXor, &kDeviceWholes},
    {"Not", kNot, &kDeviceWholes}, {"BitwiseNot", kComplement, &kDeviceWholes},
    {"BitShift", kShiftRight, &kDeviceWholes},

    {"Sqrt", kSqrt}, {"Exp", kExp}, {"Log", kLog}, {"Erf", kErf}, {"Reciprocal", kReciprocal},
    {"Floor", kFloor}, {"Ceil", kCeil}, {"Round", kRound},
    {"Sin", kSin}, {"Cos", kCos}, {"Tan", kTan}, {"Asin", kAsin}, {"Acos", kAcos}, {"Atan", kAtan},
    {"Sinh", kSinh}, {"Cosh", kCosh}, {"Tanh", kTanh},
    {"Asinh", kAsinh}, {"Acosh", kAcosh}, {"Atanh", kAtanh},

    {"Relu", kMax, &kDeviceNumbers}, {"LeakyRelu", kLeakyRelu}, {"PRelu", kLeakyRelu},
    {"ThresholdedRelu", kThresholdedRelu}, {"Elu", kSelu}, {"Selu", kSelu}, {"Celu", kCelu},
    {"Sigmoid", kSigmoid}, {"HardSigmoid", kHardSigmoid}, {"Swish", kSwish},
    {"HardSwish", kHardSwish}, {"Softplus", kSoftplus}, {"Softsign", kSoftsign}, {"Mish", kMish},
    {"Shrink", kShrink}, {"Gelu", kGelu},
    {"Gelu", kGelu, &kDeviceFloats, "com.microsoft"},
    {"BiasGelu", kGelu, &kDeviceFloats, "com.microsoft"},
    {"FastGelu", kGeluTanh, &kDeviceFloats, "com.microsoft"},
    {"QuickGelu", kSwish, &kDeviceFloats, "com.microsoft"},
    {"GatedSilu", kGatedSilu, &kDeviceFloats, "gearshift"}};
// clang-format on

const MappedOperator& MappedOperatorOf(Node node) {
  return *std::ranges::find(kMappedOperators, node.op(), &MappedOperator::op);
}

OperationCode OperationCodeOf(Node node) {
  if (node.op() == "Gelu" && ops::Gelu(node).by_tanh) return kGeluTanh;
  if (node.op() == "Mod" && ops::Mod(node).is_fmod) return kFmod;
  const gs_type type = node.input(0).type;
  RequireSupport(node.op() != "Mod" || !Contains(ops::kFloats, type),
                 "the GPU kernel needs fmod=1 for floats");
  RequireSupport(node.op() != "BitShift" || Contains(ops::kUnsignedNumbers, type),
                 "the GPU kernel shifts only unsigned types");
  if (node.op() == "BitShift" && ops::BitShift(node).is_left) return kShiftLeft;
  return MappedOperatorOf(node).code;
}

// What stands in for the operands after the first.
std::array<float, 2> NumbersOf(Node node, OperationCode code) {
  const std::string_view op = node.op();
  switch (code) {
    case kClip:
      return {ops::Clip(node).min.value_or(-FLT_MAX), ops::Clip(node).max.value_or(FLT_MAX)};
    case kIsEither:  // Nothing equals NaN.
      return {ops::IsInf(node).detects_negative ? -INFINITY : NAN,
              ops::IsInf(node).detects_positive ? INFINITY : NAN};
    case kHardSigmoid: return {ops::HardSigmoid(node).alpha, ops::HardSigmoid(node).beta};
    case kShrink: return {ops::Shrink(node).lambd, ops::Shrink(node).bias};
    case kLeakyRelu: return {ops::LeakyRelu(node).alpha};
    case kSelu:
    case kCelu:
    case kSwish:
    case kThresholdedRelu:
      if (op == "Selu") return {ops::Selu(node).alpha, ops::Selu(node).gamma};
      if (op == "QuickGelu") return {ops::BiasedActivation(node).alpha};
      return {ops::AlphaFunction(node).alpha, 1};  // Elu is Selu with a gamma of 1.
    default: return {};
  }
}

// The inputs of Max, Min, Sum and Mean that follow the first two are folded in one by one.
class ElementwiseKernel : Claim {
 public:
  struct Plan {
    Mapping mapping;
    Walk walk;
  };

  explicit ElementwiseKernel(Node node)
      : Claim(node, *MappedOperatorOf(node).types), averages_(node.op() == "Mean") {
    OperationCode code = OperationCodeOf(node);
    const bool is_variadic = code == kAdd || code == kMax || code == kMin;
    if (is_variadic && node.input_count() == 1 && node.op() != "Relu") code = kCopy;
    operands_ = code == kCopy ? 1 : std::min<size_t>(node.input_count(), is_variadic ? 2 : 3);
    folded_ = is_variadic ? node.input_count() - operands_ : 0;

    const auto type_of = [code](const gs_tensor& tensor) {
      const gs_type type = code == kWhere ? BitsType(tensor.type) : tensor.type;
      RequireType(type, kDeviceNumbers);
      return type;
    };
    const auto [second, third] = NumbersOf(node, code);
    operation_ = {code, {}, type_of(node.output(0)), {second, third}};
    for (size_t i = 0; i < operands_; ++i) {
      if (node.HasInput(i)) operation_.types[i] = type_of(node.input(i));
    }
    RequireSupport(!IsHalf(node.input(0).type) || !(averages_ || (code == kAdd && folded_ > 0)),
                   "the GPU kernel would round a partial sum to 16 bits");
  }

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    std::array<gs_shape, 3> shapes{};
    for (size_t i = 0; i < operands_; ++i) shapes[i] = ShapeIfGiven(launch, i);
    return {{launch, operation_}, Broadcasting(launch.output(0).shape, shapes)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_tensor& y = launch.output(0);
    std::array<gs_memory, 3> operands{};
    for (size_t i = 0; i < operands_; ++i) operands[i] = OptionalInput(launch, i);
    plan.mapping.Run(launch, plan.walk, operands, y.memory);
    for (size_t i = operands_; i < operands_ + folded_; ++i) {
      plan.mapping.Run(launch, Broadcasting(y.shape, {y.shape, launch.input(i).shape}),
                       {y.memory, launch.input(i).memory}, y.memory);
    }
    if (!averages_) return;
    plan.mapping.With(kDiv, static_cast<float>(launch.input_count()))
        .Run(launch, Broadcasting(y.shape, {y.shape}), {y.memory}, y.memory);
  }

 private:
  Operation operation_;
  size_t operands_;
  size_t folded_;
  bool averages_;
};

const Family kElementwiseFamily([](Kernels& kernels) {
  for (const MappedOperator& each : kMappedOperators) {
    kernels.Add<ElementwiseKernel>(each.domain, {each.op});
  }
});

}  // namespace
}  // namespace gs::gpu::general
