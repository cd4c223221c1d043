#include "products/linear_tail.hpp"

namespace gs::cpu {
namespace {

Activation EpilogueFor(ops::LinearActivation activation) {
  switch (activation) {
    case ops::LinearActivation::kRelu: return Activation::kRelu;
    case ops::LinearActivation::kGelu: return Activation::kGelu;
    case ops::LinearActivation::kGeluTanh: return Activation::kGeluTanh;
    case ops::LinearActivation::kNone: break;
  }
  return Activation::kNone;
}

// The sum of two tensors that broadcast in any way.
void AddBroadcast(const gs_tensor& a, const gs_tensor& b, const gs_tensor& sum) {
  const gs_shape rows = WithoutLastAxes(sum.shape, 1);
  const size_t columns = CountFromEnd(sum.shape, 1);
  const auto row_of = [&rows](const gs_tensor& tensor, size_t row) {
    const BroadcastIndex source(WithoutLastAxes(tensor.shape, 1), rows);
    return BroadcastMatrix(tensor).From(source(row), 0);
  };
  float* out = Data<float>(sum);
  for (size_t row = 0, count = ElementCount(rows); row < count; ++row) {
    const MatrixView x = row_of(a, row);
    const MatrixView y = row_of(b, row);
    for (size_t column = 0; column < columns; ++column)
      *out++ = *x.At(0, column) + *y.At(0, column);
  }
}

}  // namespace

LinearTail::LinearTail(const ProductInputs& inputs, ops::LinearActivation activation)
    : activation_(EpilogueFor(activation)), bias_(inputs.bias), residual_(inputs.residual) {}

LinearTail::Plan LinearTail::Prepare(const Launch& launch, GemmSizes sizes,
                                     WorkspaceLayout& workspace) const {
  Plan plan{GemmPlan(Device::From(launch.device()), sizes)};
  if (!launch.HasInput(residual_)) return plan;

  const size_t residual_rows = ElementCount(WithoutLastAxes(launch.input(residual_).shape, 1));
  plan.adds_afterwards = ElementCount(launch.output(0).shape) != sizes.rows * sizes.columns ||
                         (residual_rows != 1 && residual_rows != sizes.rows);
  if (plan.adds_afterwards) plan.product_offset = workspace.Add(sizes.rows * sizes.columns);
  return plan;
}

GemmOperands LinearTail::Operands(const Launch& launch, const Plan& plan) const {
  GemmOperands operands{.a = Data<const float>(launch.input(kLinearX)),
                        .a_stride = plan.gemm.sizes().depth,
                        .c = Data<float>(launch.output(0)),
                        .c_stride = plan.gemm.sizes().columns,
                        .epilogue = {.activation = activation_}};
  if (launch.HasInput(bias_)) operands.epilogue.bias = Data<const float>(launch.input(bias_));
  if (plan.adds_afterwards) {
    operands.c = static_cast<float*>(gs_memory_address(launch.workspace())) + plan.product_offset;
  } else if (launch.HasInput(residual_)) {
    operands.epilogue.addend = BroadcastMatrix(launch.input(residual_));
  }
  return operands;
}

void LinearTail::AddResidual(const Launch& launch, const Plan& plan, const float* product) const {
  gs_shape shape = WithoutLastAxes(launch.input(kLinearX).shape, 1);
  Append(shape, static_cast<int64_t>(plan.gemm.sizes().columns));
  AddBroadcast(MakeTensor(GS_FLOAT32, shape, product), launch.input(residual_), launch.output(0));
}

}  // namespace gs::cpu
