// com.microsoft's operators on bytes. Each such input is followed by its scale and zero point.
#pragma once

#include "gearshift/ops/movement/concat.hpp"
#include "gearshift/ops/reductions/reduce.hpp"

namespace gs::ops {

// The number of inputs that one quantised tensor takes.
inline constexpr size_t kScaledInputs = 3;

// The zero point, which is optional, follows the scale.
inline void RequireScaling(Node node, size_t scale, const gs_tensor& codes) {
  TypedInput(node, scale, kOnlyFloat32);
  RequireOneElement(node, scale);
  if (!node.HasInput(scale + 1)) return;
  InputLike(node, scale + 1, codes);
  RequireOneElement(node, scale + 1);
}

inline const gs_tensor& ScaledInput(Node node, size_t input) {
  const gs_tensor& codes = TypedInput(node, input, kByteTypes);
  RequireScaling(node, input + 1, codes);
  return codes;
}

// One quantised tensor, and the scaling of the result.
struct OneScaledInput {
  static constexpr size_t kResultScale = kScaledInputs;

  static void Check(Node node) { RequireArity(node, 2, 3); }

  static void Infer(Node node) {
    const gs_tensor& x = ScaledInput(node, 0);
    RequireScaling(node, kResultScale, x);
    node.SetOutput(0, x.type, x.shape);
  }
};

// QLinearAdd and QLinearMul.
struct QLinearArithmetic {
  enum Input : size_t { kA = 0, kB = kScaledInputs, kResultScale = 2 * kScaledInputs };

  static void Check(Node node) { RequireArity(node, 2, 6); }

  static void Infer(Node node) {
    const gs_tensor& a = ScaledInput(node, kA);
    InputLike(node, kB, a);
    RequireScaling(node, kResultScale, a);
    node.SetOutput(0, a.type, Broadcast(a.shape, ScaledInput(node, kB).shape));
  }
};

struct QLinearLeakyRelu : OneScaledInput {
  explicit QLinearLeakyRelu(Attributes given) : alpha(given.Float("alpha", 0.01F)) {}

  float alpha;
};

struct QLinearSoftmax : OneScaledInput {
  explicit QLinearSoftmax(Attributes given)
      : axis(given.Int("axis", -1)), opset(given.Int("opset")) {}

  int64_t axis;
  int64_t opset;  // Of the Softmax that it stands for.
};

struct QLinearReduceMean : OneScaledInput {
  explicit QLinearReduceMean(Attributes given)
      : axes(given.Ints("axes")), keeps_axes(given.Flag("keepdims", true)) {}

  void Infer(Node node) const {
    OneScaledInput::Infer(node);
    const gs_tensor& x = node.input(0);
    const AxisSet reduced =
        axes.length() > 0 ? ResolveAxes(axes.values(), x.shape.rank) : AxisSet().set();
    node.SetOutput(0, x.type, ReducedShape(x.shape, reduced, keeps_axes));
  }

  IntList axes;
  bool keeps_axes;
};

struct QLinearWhere {
  enum Input : size_t {
    kCondition,
    kX,
    kY = kX + kScaledInputs,
    kResultScale = kY + kScaledInputs
  };

  static void Check(Node node) { RequireArity(node, kResultScale + 2); }

  static void Infer(Node node) {
    const gs_tensor& x = ScaledInput(node, kX);
    InputLike(node, kY, x);
    RequireScaling(node, kResultScale, x);
    const gs_shape choices = Broadcast(x.shape, ScaledInput(node, kY).shape);
    node.SetOutput(0, x.type, Broadcast(TypedInput(node, kCondition, kBooleans).shape, choices));
  }
};

struct QLinearConcat {
  enum Input : size_t { kResultScale, kResultZero, kFirstPart };

  explicit QLinearConcat(Attributes given) : concat(given) {}

  static void Check(Node node) {
    RequireVariadic(node);
    Require(node.input_count() > kFirstPart && node.input_count() % kScaledInputs == kFirstPart,
            "each part needs its scale and its zero point");
  }

  void Infer(Node node) const {
    RequireScaling(node, kResultScale, node.input(kFirstPart));
    std::vector<const gs_tensor*> parts;
    for (size_t i = kFirstPart; i < node.input_count(); i += kScaledInputs) {
      parts.push_back(&ScaledInput(node, i));
    }
    gs_node plain = *node.get();
    plain.inputs = parts.data();
    plain.input_count = parts.size();
    concat.Infer(Node(&plain));
  }

  Concat concat;
};

}  // namespace gs::ops
