// MatMul and Gemm. Their right operand is packed in every run; lowering turns a product with a
// constant one into Linear, which packs it once.
#include "gearshift/ops/products/matmul.hpp"
#include "kernels/float_kernel.hpp"
#include "products/gemm.hpp"
#include "products/kernels.hpp"

namespace gs::cpu {
namespace {

class MatMulKernel : public FloatKernel {
 public:
  struct Plan {
    GemmPlan gemm;
    PanelLayout layout;
    BroadcastIndex a_matrix;
    BroadcastIndex b_matrix;
    size_t products;
    size_t packed_stride;  // Each thread has a packed B of its own.
    bool shares_products;  // Threads take whole products, instead of parts of each.
  };

  using FloatKernel::FloatKernel;
  using enum ops::MatMul::Input;

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Device& device = Device::From(launch.device());
    const gs_shape& a = launch.input(kA).shape;
    const gs_shape& b = launch.input(kB).shape;
    // A vector is a row on the left, and a column on the right.
    GemmSizes sizes{CountFromEnd(a, 2), CountFromEnd(a, 1), b.rank == 1 ? 1 : CountFromEnd(b, 1)};
    const gs_shape a_batch = WithoutLastAxes(a, 2);
    const gs_shape b_batch = WithoutLastAxes(b, 2);
    const gs_shape batch = Broadcast(a_batch, b_batch);
    size_t products = ElementCount(batch);
    if (ElementCount(b_batch) == 1) {  // One tall product packs B only once.
      sizes.rows *= products;
      products = 1;
    }

    const PanelLayout layout(instruction_set(), sizes.depth, sizes.columns);
    const bool shares_products = products >= device.thread_count && IsWorthSharing(sizes, products);
    WorkspaceLayout packed;
    packed.Add(layout.element_count());
    workspace_bytes = packed.bytes() * (shares_products ? device.thread_count : 1);
    return {GemmPlan(device, sizes, shares_products ? 1 : device.thread_count),
            layout,
            {a_batch, batch},
            {b_batch, batch},
            products,
            packed.count(),
            shares_products};
  }

  static void Multiply(const Launch& launch, const Plan& plan, size_t product, size_t thread) {
    Device& device = Device::From(launch.device());
    const auto [rows, depth, columns] = plan.gemm.sizes();
    const MatrixView b{Input(launch, kB) + plan.b_matrix(product) * depth * columns, columns};
    float* packed = Workspace(launch) + thread * plan.packed_stride;
    if (plan.shares_products) {
      plan.layout.Pack(b, packed);
    } else {
      plan.layout.Pack(device, b, packed);
    }
    plan.gemm.Run(device, {.a = Input(launch, kA) + plan.a_matrix(product) * rows * depth,
                           .a_stride = depth,
                           .packed_b = packed,
                           .c = Output(launch, 0) + product * rows * columns,
                           .c_stride = columns});
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device::From(launch.device())
        .ParallelForIf(plan.shares_products, plan.products, [&](size_t product, size_t thread) {
          Multiply(launch, plan, product, thread);
        });
  }
};

class GemmKernel : public FloatKernel {
 public:
  struct Plan {
    GemmPlan gemm;
    PanelLayout layout;
    size_t a_offset;  // In the workspace, after the packed B, for an A that is transposed.
    size_t a_stride;
  };

  GemmKernel(Node node, gs_device* device) : FloatKernel(node, device), op_(node) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& y = launch.output(0).shape;
    const GemmSizes sizes{CountFromEnd(y, 2),
                          CountFromEnd(launch.input(kA).shape, op_.transposes_a ? 2 : 1),
                          CountFromEnd(y, 1)};
    Plan plan{GemmPlan(Device::From(launch.device()), sizes),
              PanelLayout(instruction_set(), sizes.depth, sizes.columns), 0, sizes.depth};
    WorkspaceLayout workspace;
    workspace.Add(plan.layout.element_count());
    if (op_.transposes_a) {
      plan.a_stride = RoundUp(sizes.depth, GemmRoutinesFor(instruction_set()).lanes);
      plan.a_offset = workspace.Add(sizes.rows * plan.a_stride);
    }
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device& device = Device::From(launch.device());
    const auto [rows, depth, columns] = plan.gemm.sizes();
    float* workspace = Workspace(launch);
    plan.layout.Pack(device, MatrixView::Dense(Input(launch, kB), depth, columns, op_.transposes_b),
                     workspace);
    const float* a = Input(launch, kA);
    if (op_.transposes_a) {
      GemmRoutinesFor(instruction_set())
          .copy(MatrixView::Dense(a, rows, depth, true), rows, depth, workspace + plan.a_offset,
                plan.a_stride);
      a = workspace + plan.a_offset;
    }
    Epilogue epilogue{.scale = op_.alpha, .addend_scale = op_.beta};
    if (launch.HasInput(kC) && op_.beta != 0) epilogue.addend = BroadcastMatrix(launch.input(kC));
    plan.gemm.Run(device, {a, plan.a_stride, workspace, Output(launch, 0), columns, epilogue});
  }

 private:
  using enum ops::Gemm::Input;

  ops::Gemm op_;
};

}  // namespace

void AddMatMulKernels(OperatorSet& set) {
  set.AddKernel<MatMulKernel>("cpu", "", "MatMul");
  set.AddKernel<GemmKernel>("cpu", "", "Gemm");
}

}  // namespace gs::cpu
