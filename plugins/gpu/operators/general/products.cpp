// MatMul, Gemm and gearshift.Linear.
#include "gearshift/ops/products/linear.hpp"
#include "operators/general/multiplication.hpp"

namespace gs::gpu::general {
namespace {

struct MatMulKernel : Claim {
  explicit MatMulKernel(Node node) : Claim(node, kDeviceFloats) {}

  Multiplication Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& a = launch.input(ops::MatMul::kA).shape;
    const gs_shape& b = launch.input(ops::MatMul::kB).shape;
    // A vector is a row on the left, and a column on the right.
    const int64_t rows = SizeFromEnd(a, 2);
    const int64_t depth = SizeFromEnd(a, 1);
    const int64_t columns = b.rank == 1 ? 1 : SizeFromEnd(b, 1);
    if (SizeOf(BatchShape(b)) == 1) {
      return {launch, {SizeOf(a, 0, a.rank - 1), depth, columns}, workspace_bytes};
    }
    const gs_shape batch = Broadcast(BatchShape(a), BatchShape(b));
    ProductForm form(rows, depth, columns);
    form.matrices = Broadcasting(batch, {BatchShape(a), BatchShape(b), batch},
                                 {rows * depth, depth * columns, rows * columns});
    return {launch, form, workspace_bytes};
  }

  void Run(const Launch& launch, const Multiplication& plan) const {
    plan.Run(launch, {.a = launch.input(ops::MatMul::kA).memory,
                      .b = launch.input(ops::MatMul::kB).memory,
                      .y = launch.output(0).memory});
  }
};

struct GemmKernel : Claim {
  using Op = ops::Gemm;

  explicit GemmKernel(Node node) : Claim(node, kDeviceFloats), op(node) {}

  Multiplication Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& y = launch.output(0).shape;
    const gs_shape c = ShapeIfGiven(launch, Op::kC);
    ProductForm form(y.sizes[0], launch.input(Op::kA).shape.sizes[op.transposes_a ? 0 : 1],
                     y.sizes[1]);
    Product& p = form.product;
    if (op.transposes_a) {
      p.a_row_step = 1;
      p.a_depth_step = p.rows;
    }
    form.transposes_b = op.transposes_b;
    p.alpha = op.alpha;
    p.beta = op.beta;
    p.addend_row_step = SizeFromEnd(c, 2) == 1 ? 0 : SizeOf(c, 1);
    p.addend_column_step = SizeFromEnd(c, 1) == 1 ? 0 : 1;
    return {launch, form, workspace_bytes};
  }

  void Run(const Launch& launch, const Multiplication& plan) const {
    plan.Run(launch, {.a = launch.input(Op::kA).memory,
                      .b = launch.input(Op::kB).memory,
                      .addend = op.beta != 0 ? OptionalInput(launch, Op::kC) : gs_memory{},
                      .y = launch.output(0).memory});
  }

  Op op;
};

struct LinearKernel : Claim {
  explicit LinearKernel(Node node) : Claim(node, kDeviceFloats), op(node) {}

  Multiplication Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& x = launch.input(kLinearX).shape;
    const int64_t columns = launch.input(kLinearWeight).shape.sizes[op.transposes_weight ? 0 : 1];
    ProductForm form(SizeOf(x, 0, x.rank - 1), SizeFromEnd(x, 1), columns);
    form.transposes_b = op.transposes_weight;
    form.product.applies_relu = op.activation == ops::LinearActivation::kRelu ? 1 : 0;
    if (op.activation == ops::LinearActivation::kGelu) form.curve = kGelu;
    if (op.activation == ops::LinearActivation::kGeluTanh) form.curve = kGeluTanh;
    if (!launch.HasInput(kLinearResidual)) return {launch, form, workspace_bytes};
    return Multiplication::Adding(launch, form, ops::WithSize(x, x.rank - 1, columns),
                                  launch.input(kLinearResidual).shape, workspace_bytes);
  }

  void Run(const Launch& launch, const Multiplication& plan) const {
    plan.Run(launch, {launch.input(kLinearX).memory, launch.input(kLinearWeight).memory,
                      OptionalInput(launch, kLinearBias), OptionalInput(launch, kLinearResidual),
                      launch.output(0).memory});
  }

  ops::Linear op;
};

const Family kProductFamily([](Kernels& kernels) {
  kernels.Add<MatMulKernel>("", {"MatMul"});
  kernels.Add<GemmKernel>("", {"Gemm"});
  kernels.Add<LinearKernel>("gearshift", {"Linear"});
});

}  // namespace
}  // namespace gs::gpu::general
