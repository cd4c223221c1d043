// gearshift.Linear, and what its kin for narrow weights share with it.
#pragma once

#include "gearshift/ops/products/inputs.hpp"
#include "gearshift/ops/products/matmul.hpp"

namespace gs::ops {

enum class LinearActivation : uint8_t { kNone, kRelu, kGelu, kGeluTanh };

// The products of other domains have none.
inline LinearActivation ReadLinearActivation(Attributes given) {
  if (!given.is_fused()) return LinearActivation::kNone;
  return given.Choice<LinearActivation>("activation", {"none", "relu", "gelu", "gelu_tanh"});
}

// Checks the bias and the residual.
inline void SetProductOutput(Node node, const ProductInputs& inputs, gs_type type,
                             const gs_shape& b) {
  gs_shape shape = MatMulShape(node.input(0).shape, b);
  if (node.HasInput(inputs.bias)) {
    RequireShape("the bias", InputLike(node, inputs.bias, {.type = type}).shape,
                 MakeShape({b.rank > 1 ? SizeFromEnd(b, 1) : 1}));
  }
  if (node.HasInput(inputs.residual)) {
    shape = Broadcast(shape, InputLike(node, inputs.residual, {.type = type}).shape);
  }
  node.SetOutput(0, type, shape);
}

// activation(x * weight + bias) + residual
struct Linear {
  explicit Linear(Attributes given)
      : inputs(given.op()),
        activation(ReadLinearActivation(given)),
        transposes_weight(given.Flag("transB")),
        fits_bfloat16(FitsBFloat16(given)) {}

  static void Check(Node node) { RequireArity(node, 2, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kLinearX, kNumbers);
    const gs_shape weight =
        MatrixShape("weight", InputLike(node, kLinearWeight, x).shape, transposes_weight);
    gs_shape shape = MatMulShape(x.shape, weight);
    if (node.HasInput(kLinearBias)) {
      const gs_shape& bias = InputLike(node, kLinearBias, x).shape;
      Require(bias.rank == 1 && MayBeEqual(bias.sizes[0], weight.sizes[1]), "bias has shape ", bias,
              ", but the product has shape ", shape);
    }
    if (node.HasInput(kLinearResidual))
      shape = Broadcast(shape, InputLike(node, kLinearResidual, x).shape);
    node.SetOutput(0, x.type, shape);
  }

  ProductInputs inputs;
  LinearActivation activation;
  bool transposes_weight;
  bool fits_bfloat16;
};

}  // namespace gs::ops
