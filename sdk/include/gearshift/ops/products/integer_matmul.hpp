// The products of two tensors of bytes.
#pragma once

#include "gearshift/ops/products/linear.hpp"
#include "gearshift/ops/quantisation/scales.hpp"

namespace gs::ops {

// MatMulInteger, QLinearMatMul, MatMulIntegerToFloat, DynamicQuantizeMatMul and IntegerLinear.
struct IntegerMatMul {
  explicit IntegerMatMul(Attributes given)
      : inputs(given.op()),
        activation(ReadLinearActivation(given)),
        quantises_a(given.op() == "DynamicQuantizeMatMul") {}

  void Check(Node node) const {
    size_t last = 0;
    for (const size_t input : {inputs.a_zero, inputs.b_zero, inputs.y_zero, inputs.bias}) {
      if (input != kNoInput) last = std::max(last, input);
    }
    RequireArity(node, 2, last - 1);
  }

  void Infer(Node node) const {
    const gs_tensor& a = TypedInput(node, 0, quantises_a ? kOnlyFloat32 : kByteTypes);
    const gs_tensor& b = TypedInput(node, inputs.b, kByteTypes);
    for (const size_t input : {inputs.a_scale, inputs.b_scale, inputs.y_scale}) {
      if (input != kNoInput) TypedInput(node, input, kScaleTypes);
    }
    if (node.HasInput(inputs.a_zero)) InputLike(node, inputs.a_zero, a);
    if (node.HasInput(inputs.b_zero)) InputLike(node, inputs.b_zero, b);
    for (const size_t input : {inputs.a_scale, inputs.a_zero, inputs.y_scale, inputs.y_zero}) {
      RequireByColumn(node, input, 1);
    }
    for (const size_t input : {inputs.b_scale, inputs.b_zero}) {
      RequireByColumn(node, input, b.shape.rank > 1 ? SizeFromEnd(b.shape, 1) : 1);
    }
    gs_type type = inputs.b_scale != kNoInput ? node.input(inputs.b_scale).type : GS_INT32;
    if (inputs.y_zero != kNoInput) type = TypedInput(node, inputs.y_zero, kByteTypes).type;
    Require(inputs.residual == kNoInput || b.shape.rank == 2, "the weight must be a matrix");
    SetProductOutput(node, inputs, type, b.shape);
  }

  ProductInputs inputs;
  LinearActivation activation;
  bool quantises_a;

 private:
  static void RequireByColumn(Node node, size_t input, int64_t columns) {
    if (!node.HasInput(input)) return;
    const gs_shape& shape = node.input(input).shape;
    RequireSupport(MayBeOneElement(shape) || (MayBeOneElement(SubShape(shape, 0, shape.rank - 1)) &&
                                              MayBeEqual(SizeFromEnd(shape, 1), columns)),
                   "input ", input, " has shape ", shape, ", and only one element",
                   columns == 1 ? "" : ", or one for each column,", " is supported");
  }
};

}  // namespace gs::ops
