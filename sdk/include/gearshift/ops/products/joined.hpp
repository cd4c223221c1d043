// The products that ONNX Runtime's optimiser and quantiser join with their neighbours.
#pragma once

#include <numeric>

#include "gearshift/ops/products/matmul.hpp"
#include "gearshift/ops/quantisation/elementwise.hpp"

namespace gs::ops {

// FusedMatMul, and its earlier name TransposeMatMul.
struct FusedMatMul {
  struct Turn {
    // For Transpose.
    gs_shape Order(size_t rank) const {
      gs_shape order{rank};
      const std::span axes(order.sizes, rank);
      std::iota(axes.begin(), axes.end(), 0);
      if (rank < 2) return order;
      if (rows_first) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
      if (transposes) std::swap(axes[rank - 2], axes[rank - 1]);
      return order;
    }

    bool transposes;
    bool rows_first;  // They come before the batch.
  };

  explicit FusedMatMul(Attributes given)
      : alpha(given.Float("alpha", 1)),
        turns{{{given.Flag("transA"), given.op() == "FusedMatMul" && given.Flag("transBatchA")},
               {given.Flag("transB"), given.op() == "FusedMatMul" && given.Flag("transBatchB")}}} {}

  static void Check(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& a = TypedInput(node, 0, kFloats);
    const auto turned = [&](size_t input) {
      const gs_shape& given = InputLike(node, input, a).shape;
      gs_shape shape = turns[input].Order(given.rank);
      for (int64_t& axis : std::span(shape.sizes, shape.rank)) axis = given.sizes[axis];
      return shape;
    };
    node.SetOutput(0, a.type, MatMulShape(turned(0), turned(1)));
  }

  float alpha;
  std::array<Turn, 2> turns;
};

// Gemm, and then the activation that it names.
struct FusedGemm : Gemm {
  // The activation has each of these attributes without the prefix.
  static constexpr std::string_view kPrefix = "activation_";
  static constexpr std::array<std::string_view, 3> kParameters = {
      "activation_alpha", "activation_beta", "activation_gamma"};

  explicit FusedGemm(Attributes given) : Gemm(given) {
    given.Choice<int>("activation",
                      {"Relu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "Sigmoid", "Softplus",
                       "Softsign", "Tanh", "ThresholdedRelu"},
                      GS_UNSUPPORTED);
    for (const std::string_view name : kParameters) given.OptionalFloat(name);
    Activation(given);
  }

  // Text is not plain data.
  static std::string_view Activation(Attributes given) { return given.String("activation"); }
};

// Gemm of bytes. C is in the units of the sums. Without a scale of its own the result is float32.
struct QGemm {
  enum Input : size_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kC, kResultScale, kResultZero };

  explicit QGemm(Attributes given)
      : alpha(given.Float("alpha", 1)),
        transposes_a(given.Flag("transA")),
        transposes_b(given.Flag("transB")) {}

  static void Check(Node node) {
    RequireArity(node, kC, 3);
    Require(node.HasInput(kResultScale) == node.HasInput(kResultZero),
            "y_scale and y_zero_point come together");
  }

  void Infer(Node node) const {
    const gs_shape shape =
        MatMulShape(MatrixShape("A", ScaledInput(node, kA).shape, transposes_a),
                    MatrixShape("B", TypedInput(node, kB, kByteTypes).shape, transposes_b));
    RequireBroadcastsTo("b_scale", TypedInput(node, kBScale, kOnlyFloat32).shape,
                        SubShape(shape, 1, 2));
    if (node.HasInput(kC)) RequireBroadcastsTo("C", TypedInput(node, kC, kOnlyInt32).shape, shape);
    if (!node.HasInput(kResultZero)) return node.SetOutput(0, GS_FLOAT32, shape);
    const gs_tensor& zero = TypedInput(node, kResultZero, kByteTypes);
    RequireScaling(node, kResultScale, zero);
    node.SetOutput(0, zero.type, shape);
  }

  float alpha;
  bool transposes_a;
  bool transposes_b;
};

}  // namespace gs::ops
