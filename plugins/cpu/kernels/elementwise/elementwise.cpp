// The element-wise kernels: each plans its broadcast and picks its loop once per shape.
#include <cfloat>
#include <cstring>

#include "gearshift/ops/elementwise/activations.hpp"
#include "kernels/kernels.hpp"
#include "kernels/loop_nest.hpp"
#include "kernels/loops.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

struct ElementwisePlan {
  TileLoop* loop;
  LoopNest nest;
};

Operation OperationOf(Node node);

class ElementwiseKernel {
 public:
  ElementwiseKernel(Node node, gs_device* device)
      : operation_(OperationOf(node)),
        set_(Device::From(device).instruction_set()),
        operand_count_(operation_ == Operation::kCast ? 1
                                                      : std::min(node.input_count(), kMaxOperands)),
        first_type_(node.input(0).type),
        second_type_(operation_ == Operation::kPow ? node.input(ops::Pow::kExponent).type
                                                   : node.output(0).type) {
    const bool all_float32 = operation_ == Operation::kWhere
                                 ? second_type_ == GS_FLOAT32
                                 : first_type_ == GS_FLOAT32 && (operation_ != Operation::kPow ||
                                                                 second_type_ == GS_FLOAT32);
    on_vectors_ = all_float32 && VectorLoop(set_, operation_) != nullptr;
    const bool blame_second = operation_ == Operation::kPow && first_type_ != second_type_;
    RequireSupport(Loop(operation_) != nullptr, "the CPU has no ", node.op(), " of ",
                   TypeName(first_type_), blame_second ? " and " : "",
                   blame_second ? TypeName(second_type_) : "");
  }

  const char* variant() const { return on_vectors_ ? NameOf(set_) : "plain"; }

  ElementwisePlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return PlanFor(launch, operand_count_);
  }

  void Run(const Launch& launch, const ElementwisePlan& plan) const {
    Addresses addresses{Data<void>(launch.output(0))};
    for (size_t i = 0; i < operand_count_; ++i) {
      addresses.operands[i] = Data<void>(launch.input(i));
    }
    plan.nest.Run(Device::From(launch.device()), plan.loop, addresses);
  }

 protected:
  Operation operation() const { return operation_; }
  gs_type type() const { return first_type_; }

  TileLoop* Loop(Operation operation) const {
    if (operation == Operation::kCast) return VectorCastLoop(set_, first_type_, second_type_);
    if (on_vectors_) return VectorLoop(set_, operation);
    TileLoop* loop = IndexLoop(set_, operation, first_type_);
    return loop != nullptr ? loop : PlainLoop(operation, first_type_, second_type_);
  }

  // Operands after the first `count` are single elements.
  ElementwisePlan PlanFor(const Launch& launch, size_t count) const {
    std::array<const gs_shape*, kMaxOperands> shapes{};
    for (size_t i = 0; i < count; ++i) shapes[i] = &launch.input(i).shape;
    return {Loop(operation_),
            LoopNest::Broadcasting(launch.output(0).shape, std::span(shapes).first(count))};
  }

 private:
  Operation operation_;
  InstructionSet set_;
  bool on_vectors_;
  size_t operand_count_;
  gs_type first_type_;
  gs_type second_type_;
};

// Div and Mod. No integer would be the right result of dividing by zero.
struct DivisionKernel : ElementwiseKernel {
  using ElementwiseKernel::ElementwiseKernel;

  void Run(const Launch& launch, const ElementwisePlan& plan) const {
    const bool has_zero = WithType(Integers{}, type(), [&]<typename T>(T zero) {
      const std::span<T> divisors = Elements<T>(launch.input(1));
      return std::find(divisors.begin(), divisors.end(), zero) != divisors.end();
    });
    Require(!has_zero, "an integer is divided by zero");
    ElementwiseKernel::Run(launch, plan);
  }
};

// Max, Min, Sum and Mean. Inputs after the first two are folded into the output one by one.
class VariadicKernel : public ElementwiseKernel {
 public:
  VariadicKernel(Node node, gs_device* device)
      : ElementwiseKernel(node, device), averages_(node.op() == "Mean") {}

  ElementwisePlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    if (launch.input_count() > 1) return PlanFor(launch, 2);
    return {CopyLoop(type()), PlanFor(launch, 1).nest};
  }

  void Run(const Launch& launch, const ElementwisePlan& plan) const {
    ElementwiseKernel::Run(launch, plan);
    for (size_t i = 2; i < launch.input_count(); ++i) FoldIn(launch, operation(), launch.input(i));
    if (!averages_) return;
    WithType(TypeList<float, double>{}, type(), [&]<typename T>(T) {
      const auto count = static_cast<T>(launch.input_count());
      FoldIn(launch, Operation::kDiv, MakeTensor(type(), {}, &count));
    });
  }

 private:
  void FoldIn(const Launch& launch, Operation step, const gs_tensor& operand) const {
    const gs_tensor& output = launch.output(0);
    LoopNest::Broadcasting(output.shape, std::array{&output.shape, &operand.shape})
        .Run(Device::From(launch.device()), Loop(step),
             {Data<void>(output), {Data<void>(output), Data<void>(operand)}});
  }

  bool averages_;
};

// The operands after the first, from the attributes.
std::array<double, 2> ParametersOf(Node node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::string_view op = node.op();
  if (op == "Clip") {
    const ops::Clip clip(node);
    const double largest = node.input(0).type == GS_FLOAT32 ? FLT_MAX : DBL_MAX;
    return {clip.min ? *clip.min : -largest, clip.max ? *clip.max : largest};
  }
  if (op == "IsInf") {  // The values to look for. Nothing equals NaN.
    const ops::IsInf is_inf(node);
    return {is_inf.detects_negative ? -kInfinity : NAN, is_inf.detects_positive ? kInfinity : NAN};
  }
  if (op == "Selu") return {ops::Selu(node).alpha, ops::Selu(node).gamma};
  if (op == "HardSigmoid") return {ops::HardSigmoid(node).alpha, ops::HardSigmoid(node).beta};
  if (op == "Shrink") return {ops::Shrink(node).lambd, ops::Shrink(node).bias};
  if (op == "LeakyRelu") return {ops::LeakyRelu(node).alpha};
  return {ops::AlphaFunction(node).alpha, 1};  // Elu is Selu with a gamma of 1.
}

// A function of one tensor and up to two numbers, which are attributes or, in Clip, inputs.
class ParametricKernel : public ElementwiseKernel {
 public:
  ParametricKernel(Node node, gs_device* device) : ElementwiseKernel(node, device) {
    const std::array<double, 2> parameters = ParametersOf(node);
    WithType(Numbers{}, type(), [&]<typename T>(T) {
      for (size_t i = 0; i < parameters.size(); ++i) {
        const T value = Convert<T>(parameters[i]);
        std::memcpy(&parameters_[i], &value, sizeof(T));
      }
    });
  }

  ElementwisePlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return PlanFor(launch, 1);
  }

  void Run(const Launch& launch, const ElementwisePlan& plan) const {
    const auto operand = [&](size_t i) {
      return launch.HasInput(i) ? Data<void>(launch.input(i))
                                : const_cast<uint64_t*>(&parameters_[i - 1]);
    };
    plan.nest.Run(
        Device::From(launch.device()), plan.loop,
        {Data<void>(launch.output(0)),
         {Data<void>(launch.input(0)), operand(ops::Clip::kMin), operand(ops::Clip::kMax)}});
  }

 private:
  std::array<uint64_t, 2> parameters_{};  // Each holds an element of the input's type.
};

struct ElementwiseEntry {
  const char* op;
  Operation operation;
  void (OperatorSet::*add)(const char*, const char*,
                           const char*) = &OperatorSet::AddKernel<ElementwiseKernel>;
};

constexpr auto kParametric = &OperatorSet::AddKernel<ParametricKernel>;

constexpr ElementwiseEntry kElementwiseEntries[] = {
    {"Abs", Operation::kAbs},
    {"Neg", Operation::kNeg},
    {"Relu", Operation::kRelu},
    {"Sigmoid", Operation::kSigmoid},
    {"Tanh", Operation::kTanh},
    {"Erf", Operation::kErf},
    {"Exp", Operation::kExp},
    {"Log", Operation::kLog},
    {"Sqrt", Operation::kSqrt},
    {"Reciprocal", Operation::kReciprocal},
    {"Sin", Operation::kSin},
    {"Cos", Operation::kCos},
    {"Tan", Operation::kTan},
    {"Asin", Operation::kAsin},
    {"Acos", Operation::kAcos},
    {"Atan", Operation::kAtan},
    {"Sinh", Operation::kSinh},
    {"Cosh", Operation::kCosh},
    {"Asinh", Operation::kAsinh},
    {"Acosh", Operation::kAcosh},
    {"Atanh", Operation::kAtanh},
    {"Sign", Operation::kSign},
    {"Round", Operation::kRound},
    {"Floor", Operation::kFloor},
    {"Ceil", Operation::kCeil},
    {"Gelu", Operation::kGelu},
    {"HardSwish", Operation::kHardSwish},
    {"Softplus", Operation::kSoftplus},
    {"Softsign", Operation::kSoftsign},
    {"Mish", Operation::kMish},
    {"PRelu", Operation::kLeakyRelu},
    {"IsNaN", Operation::kIsNaN},
    {"Not", Operation::kNot},
    {"Cast", Operation::kCast},
    {"CastLike", Operation::kCast},
    {"Add", Operation::kAdd},
    {"Sub", Operation::kSub},
    {"Mul", Operation::kMul},
    {"Pow", Operation::kPow},
    {"Equal", Operation::kEqual},
    {"Greater", Operation::kGreater},
    {"GreaterOrEqual", Operation::kGreaterOrEqual},
    {"Less", Operation::kLess},
    {"LessOrEqual", Operation::kLessOrEqual},
    {"And", Operation::kAnd},
    {"Or", Operation::kOr},
    {"Xor", Operation::kXor},
    {"BitwiseNot", Operation::kBitwiseNot},
    {"BitwiseAnd", Operation::kBitwiseAnd},
    {"BitwiseOr", Operation::kBitwiseOr},
    {"BitwiseXor", Operation::kBitwiseXor},
    {"BitShift", Operation::kShiftRight},
    {"Where", Operation::kWhere},
    {"Div", Operation::kDiv, &OperatorSet::AddKernel<DivisionKernel>},
    {"Mod", Operation::kMod, &OperatorSet::AddKernel<DivisionKernel>},
    {"Max", Operation::kMax, &OperatorSet::AddKernel<VariadicKernel>},
    {"Min", Operation::kMin, &OperatorSet::AddKernel<VariadicKernel>},
    {"Sum", Operation::kAdd, &OperatorSet::AddKernel<VariadicKernel>},
    {"Mean", Operation::kAdd, &OperatorSet::AddKernel<VariadicKernel>},
    {"Clip", Operation::kClip, kParametric},
    {"IsInf", Operation::kIsInf, kParametric},
    {"LeakyRelu", Operation::kLeakyRelu, kParametric},
    {"ThresholdedRelu", Operation::kThresholdedRelu, kParametric},
    {"Elu", Operation::kSelu, kParametric},
    {"Selu", Operation::kSelu, kParametric},
    {"Celu", Operation::kCelu, kParametric},
    {"HardSigmoid", Operation::kHardSigmoid, kParametric},
    {"Swish", Operation::kSwish, kParametric},
    {"Shrink", Operation::kShrink, kParametric},
};

Operation OperationOf(Node node) {
  if (node.op() == "Gelu" && ops::Gelu(node).by_tanh) return Operation::kGeluTanh;
  if (node.op() == "Mod" && ops::Mod(node).is_fmod) return Operation::kFmod;
  if (node.op() == "BitShift" && ops::BitShift(node).is_left) return Operation::kShiftLeft;
  for (const ElementwiseEntry& entry : kElementwiseEntries) {
    if (node.op() == entry.op) return entry.operation;
  }
  Fail(GS_UNSUPPORTED, node.op(), " is not an element-wise operator");
}

}  // namespace

void AddElementwiseKernels(OperatorSet& set) {
  for (const ElementwiseEntry& entry : kElementwiseEntries) (set.*entry.add)("cpu", "", entry.op);
}

}  // namespace gs::cpu::general
