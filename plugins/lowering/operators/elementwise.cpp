#include "gearshift/ops/elementwise/activations.hpp"
#include "gearshift/ops/elementwise/cast.hpp"
#include "gearshift/ops/elementwise/functions.hpp"
#include "gearshift/ops/elementwise/fused_activations.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddElementwiseOperators(OperatorSet& set) {
  using namespace ops;
  Define<AlignedByAxis<Arithmetic>>(set, kOnnx, {"Add", "Sub", "Mul", "Div"});
  Define<AlignedByAxis<Pow>>(set, kOnnx, {"Pow"});
  Define<Mod>(set, kOnnx, {"Mod"}, 10);
  Define<Elementwise<kAnyNumber, kNumbers>>(set, kOnnx, {"Max", "Min"});
  Define<Elementwise<kAnyNumber, kFloats>>(set, kOnnx, {"Sum", "Mean"});

  Define<AlignedByAxis<Elementwise<2, kAllTypes, GS_BOOL>>>(set, kOnnx, {"Equal"});
  Define<AlignedByAxis<Ordering>>(set, kOnnx, {"Greater", "Less"});
  Define<Ordering>(set, kOnnx, {"GreaterOrEqual", "LessOrEqual"}, 12);
  Define<AlignedByAxis<Logic>>(set, kOnnx, {"And", "Or", "Xor"});
  Define<Elementwise<1, kBooleans>>(set, kOnnx, {"Not"});
  Define<Where>(set, kOnnx, {"Where"}, 9);

  Define<Elementwise<2, kWholeNumbers>>(set, kOnnx, {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, 18);
  Define<Elementwise<1, kWholeNumbers>>(set, kOnnx, {"BitwiseNot"}, 18);
  Define<BitShift>(set, kOnnx, {"BitShift"}, 11);

  Define<Elementwise<1, kNumbers>>(set, kOnnx, {"Abs"});
  Define<Elementwise<1, kNumbers>>(set, kOnnx, {"Sign"}, 9);
  Define<Elementwise<1, kSignedNumbers>>(set, kOnnx, {"Neg", "Relu"});
  Define<FloatFunction>(set, kOnnx,
                        {"Sigmoid", "Tanh", "Exp", "Log", "Sqrt", "Reciprocal", "Floor", "Ceil"});
  Define<FloatFunction>(set, kOnnx, {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan"}, 7);
  Define<FloatFunction>(set, kOnnx, {"Erf", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"}, 9);
  Define<FloatFunction>(set, kOnnx, {"Round"}, 11);
  Define<Elementwise<1, kFloats, GS_BOOL>>(set, kOnnx, {"IsNaN"}, 9);
  Define<IsInf>(set, kOnnx, {"IsInf"}, 10);

  Define<FloatFunction>(set, kOnnx, {"Softplus", "Softsign"});
  Define<LeakyRelu>(set, kOnnx, {"LeakyRelu"});
  Define<HardSigmoid>(set, kOnnx, {"HardSigmoid"});
  Define<Shrink>(set, kOnnx, {"Shrink"}, 9);
  Define<AlphaFunction>(set, kOnnx, {"Elu"});
  Define<Selu>(set, kOnnx, {"Selu"}, 6);  // Its defaults were others before.
  Define<AlphaFunction>(set, kOnnx, {"ThresholdedRelu"}, 10);
  Define<AlphaFunction>(set, kOnnx, {"Celu"}, 12);
  Define<FloatFunction>(set, kOnnx, {"HardSwish"}, 14);
  Define<FloatFunction>(set, kOnnx, {"Mish"}, 18);
  Define<AlphaFunction>(set, kOnnx, {"Swish"}, 24);
  Define<SwiGlu>(set, kOnnx, {"SwiGLU"}, 28);
  Define<PRelu>(set, kOnnx, {"PRelu"});
  Define<Gelu>(set, kOnnx, {"Gelu"}, 20);
  Define<Clip>(set, kOnnx, {"Clip"});

  Define<Cast>(set, kOnnx, {"Cast"}, 6);
  Define<CastLike>(set, kOnnx, {"CastLike"}, 15);

  Define<BiasedActivation>(set, kMicrosoft, {"Gelu", "QuickGelu", "FastGelu", "BiasGelu"});
  Define<GatedSilu>(set, kFused, {"GatedSilu"});
}

}  // namespace gs::lowering
