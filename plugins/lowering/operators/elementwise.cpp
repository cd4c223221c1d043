// Shapes of the operators that compute each element from the elements at the same place.
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

constexpr gs_type kInputType = 0;
constexpr TypeSet kWholeNumbers{kNumbers.bits & ~kFloats.bits, "an integer type"};
constexpr TypeSet kUnsignedNumbers{kNumbers.bits & ~kSignedNumbers.bits, "an unsigned type"};

// kInputs inputs of one type, broadcast against each other.
template <size_t kInputs, const TypeSet& kTypes, gs_type kResult = kInputType>
struct Elementwise {
  explicit Elementwise(Node node) {
    if constexpr (kInputs == kAnyNumber) {
      RequireVariadic(node);
    } else {
      RequireArity(node, kInputs);
    }
  }

  void Infer(Node node) const {
    const gs_tensor& first = TypedInput(node, 0, kTypes);
    gs_tensor& output = node.output(0);
    output.type = kResult == kInputType ? first.type : kResult;
    output.shape = first.shape;
    for (size_t i = 1; i < node.input_count(); ++i) {
      output.shape = Broadcast(output.shape, InputLike(node, i, first).shape);
    }
  }
};

using FloatFunction = Elementwise<1, kFloats>;
using Arithmetic = Elementwise<2, kNumbers>;
using Ordering = Elementwise<2, kNumbers, GS_BOOL>;
using Logic = Elementwise<2, kBooleans>;

struct Gelu : FloatFunction {
  explicit Gelu(Node node) : FloatFunction(node) {
    const std::string_view form = node.String("approximate", "none");
    Require(form == "none" || form == "tanh", "approximate is '", form, "', not none or tanh");
  }
};

struct Mod : Arithmetic {
  explicit Mod(Node node) : Arithmetic(node), fmod(node.Int("fmod", 0) != 0) {}

  void Infer(Node node) const {
    Arithmetic::Infer(node);
    Require(fmod || !Contains(kFloats, node.input(0).type), "floating-point inputs need fmod=1");
  }

  bool fmod;
};

// The exponent has a type of its own.
struct Pow {
  explicit Pow(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& base = TypedInput(node, 0, kSignedNumbers);
    node.SetOutput(0, base.type, Broadcast(base.shape, TypedInput(node, 1, kNumbers).shape));
  }
};

struct BitShift : Elementwise<2, kUnsignedNumbers> {
  explicit BitShift(Node node) : Elementwise(node) {
    const std::string_view direction = node.String("direction", "");
    Require(direction == "LEFT" || direction == "RIGHT", "direction is '", direction,
            "', not LEFT or RIGHT");
  }
};

// Before opset 7, a slope of a lower rank was meant for the channels.
struct PRelu {
  explicit PRelu(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kNumbers);
    const gs_shape& slope = InputLike(node, 1, x).shape;
    RequireSupport(
        node.opset() >= 7 || slope.rank == x.shape.rank || SizeProduct(slope).size() == 1,
        "a slope for each channel is supported from opset 7");
    RequireBroadcastsTo("the slope", slope, x.shape);
    node.SetOutput(0, x.type, x.shape);
  }
};

// Before opset 7, an attribute could place the second operand's axes anywhere among the first's.
// Kernels and fusions know only NumPy's way, at the end.
template <typename Shape>
struct AlignedByAxis : Shape {
  explicit AlignedByAxis(Node node)
      : Shape(node), has_axis(node.opset() < 7 && node.Has("axis")), axis(node.Int("axis", 0)) {}

  void Infer(Node node) const {
    if (has_axis) {
      const gs_shape& second = node.input(1).shape;
      const size_t rank = node.input(0).shape.rank;
      RequireSupport(
          SizeProduct(second).size() == 1 || ResolveAxis(axis, rank) + second.rank == rank,
          "broadcasting from axis ", axis, " is not supported; use opset 7 or later");
    }
    Shape::Infer(node);
  }

  bool has_axis;
  int64_t axis;
};

struct Where {
  explicit Where(Node node) { RequireArity(node, 3); }

  void Infer(Node node) const {
    const gs_tensor& condition = TypedInput(node, 0, kBooleans);
    const gs_tensor& chosen = node.input(1);
    const gs_tensor& other = InputLike(node, 2, chosen);
    node.SetOutput(0, chosen.type,
                   Broadcast(condition.shape, Broadcast(chosen.shape, other.shape)));
  }
};

// The bounds are attributes before opset 11.
struct Clip {
  explicit Clip(Node node) : bounds_are_inputs(node.opset() >= 11) {
    RequireArity(node, 1, bounds_are_inputs ? 2 : 0);
    Require(!bounds_are_inputs || !(node.Has("min") || node.Has("max")),
            "min and max must be inputs in opset ", node.opset());
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, bounds_are_inputs ? kNumbers : kFloats);
    for (size_t bound = 1; bound <= 2; ++bound) {
      if (!node.HasInput(bound)) continue;
      InputLike(node, bound, x);
      RequireOneElement(node, bound);
    }
    node.SetOutput(0, x.type, x.shape);
  }

  bool bounds_are_inputs;
};

struct Cast {
  explicit Cast(Node node) : to(TypeFromAttribute(node.Int("to"))) { RequireArity(node, 1); }
  void Infer(Node node) const { node.SetOutput(0, to, node.input(0).shape); }

  gs_type to;
};

struct CastLike {
  explicit CastLike(Node node) { RequireArity(node, 2); }
  void Infer(Node node) const { node.SetOutput(0, node.input(1).type, node.input(0).shape); }
};

template <typename Shape>
void AddFamily(OperatorSet& set, int64_t first_opset, std::initializer_list<const char*> ops) {
  for (const char* op : ops) set.AddOperator<Shape>("", op, {.first_opset = first_opset});
}

}  // namespace

void AddElementwiseOperators(OperatorSet& set) {
  AddFamily<AlignedByAxis<Arithmetic>>(set, 1, {"Add", "Sub", "Mul", "Div"});
  AddFamily<AlignedByAxis<Pow>>(set, 1, {"Pow"});
  AddFamily<Mod>(set, 10, {"Mod"});
  AddFamily<Elementwise<kAnyNumber, kNumbers>>(set, 1, {"Max", "Min"});
  AddFamily<Elementwise<kAnyNumber, kFloats>>(set, 1, {"Sum", "Mean"});

  AddFamily<AlignedByAxis<Elementwise<2, kAllTypes, GS_BOOL>>>(set, 1, {"Equal"});
  AddFamily<AlignedByAxis<Ordering>>(set, 1, {"Greater", "Less"});
  AddFamily<Ordering>(set, 12, {"GreaterOrEqual", "LessOrEqual"});
  AddFamily<AlignedByAxis<Logic>>(set, 1, {"And", "Or", "Xor"});
  AddFamily<Elementwise<1, kBooleans>>(set, 1, {"Not"});
  AddFamily<Where>(set, 9, {"Where"});

  AddFamily<Elementwise<2, kWholeNumbers>>(set, 18, {"BitwiseAnd", "BitwiseOr", "BitwiseXor"});
  AddFamily<Elementwise<1, kWholeNumbers>>(set, 18, {"BitwiseNot"});
  AddFamily<BitShift>(set, 11, {"BitShift"});

  AddFamily<Elementwise<1, kNumbers>>(set, 1, {"Abs"});
  AddFamily<Elementwise<1, kNumbers>>(set, 9, {"Sign", "Shrink"});
  AddFamily<Elementwise<1, kSignedNumbers>>(set, 1, {"Neg", "Relu"});
  AddFamily<FloatFunction>(
      set, 1, {"Sigmoid", "Tanh", "Exp", "Log", "Sqrt", "Reciprocal", "Floor", "Ceil"});
  AddFamily<FloatFunction>(set, 7, {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan"});
  AddFamily<FloatFunction>(set, 9, {"Erf", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"});
  AddFamily<FloatFunction>(set, 11, {"Round"});
  AddFamily<Elementwise<1, kFloats, GS_BOOL>>(set, 9, {"IsNaN"});
  AddFamily<Elementwise<1, kFloats, GS_BOOL>>(set, 10, {"IsInf"});

  AddFamily<FloatFunction>(set, 1, {"LeakyRelu", "Elu", "HardSigmoid", "Softplus", "Softsign"});
  AddFamily<FloatFunction>(set, 6, {"Selu"});  // Its defaults were others before.
  AddFamily<FloatFunction>(set, 10, {"ThresholdedRelu"});
  AddFamily<FloatFunction>(set, 12, {"Celu"});
  AddFamily<FloatFunction>(set, 14, {"HardSwish"});
  AddFamily<FloatFunction>(set, 18, {"Mish"});
  AddFamily<FloatFunction>(set, 24, {"Swish"});
  AddFamily<PRelu>(set, 1, {"PRelu"});
  AddFamily<Gelu>(set, 20, {"Gelu"});
  AddFamily<Clip>(set, 1, {"Clip"});

  AddFamily<Cast>(set, 6, {"Cast"});
  AddFamily<CastLike>(set, 15, {"CastLike"});
}

}  // namespace gs::lowering
