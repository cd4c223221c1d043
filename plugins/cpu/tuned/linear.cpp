// gearshift.Linear: a product with a weight that is packed at load, and all that was fused to it.
#include "gemm/gemm.hpp"
#include "tuned/float_kernel.hpp"
#include "tuned/kernels.hpp"

namespace gs::cpu {
namespace {

Activation ParseActivation(std::string_view name) {
  if (name == "relu") return Activation::kRelu;
  if (name == "gelu") return Activation::kGelu;
  if (name == "gelu_tanh") return Activation::kGeluTanh;
  RequireSupport(name == "none", "the cpu kernel has no activation '", name, "'");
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

class LinearKernel : public FloatKernel {
 public:
  struct Plan {
    GemmPlan gemm;
    // The epilogue cannot follow the residual's broadcast, so the product goes to the workspace.
    bool adds_afterwards;
  };

  LinearKernel(Node node, gs_device* device)
      : FloatKernel(node, device),
        activation_(ParseActivation(node.String("activation", "none"))),
        transposed_(node.Int("transB", 0) != 0) {
    RequireSupport(node.IsConstant(kWeight), "the cpu kernel needs a constant weight");
  }

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input != kWeight || Layout(launch).element_count() == 0) return;
    const GemmRoutines& routines = GemmRoutinesFor(instruction_set());
    StrCat("cpu.panels/", routines.lanes, '/', routines.panel_columns, transposed_ ? "/t" : "/",
           Depth(launch), 'x', Columns(launch))
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = Layout(launch).element_count() * sizeof(float);
  }

  void PackWeight(const Launch& launch, size_t /*input*/, gs_memory target) const {
    Layout(launch).Pack(
        Device::From(launch.device()),
        MatrixView::Dense(Input(launch, kWeight), Depth(launch), Columns(launch), transposed_),
        static_cast<float*>(gs_memory_address(target)));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t rows = ElementCount(WithoutLastAxes(launch.input(kX).shape, 1));
    const size_t columns = Columns(launch);
    Plan plan{GemmPlan(Device::From(launch.device()), {rows, Depth(launch), columns})};
    if (!launch.HasInput(kResidual)) return plan;

    const size_t residual_rows = ElementCount(WithoutLastAxes(launch.input(kResidual).shape, 1));
    plan.adds_afterwards = ElementCount(launch.output(0).shape) != rows * columns ||
                           (residual_rows != 1 && residual_rows != rows);
    if (plan.adds_afterwards) workspace_bytes = rows * columns * sizeof(float);
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const GemmSizes& sizes = plan.gemm.sizes();
    GemmOperands operands{.a = Input(launch, kX),
                          .a_stride = sizes.depth,
                          .packed_b = Input(launch, kWeight),
                          .c = plan.adds_afterwards ? Workspace(launch) : Output(launch, 0),
                          .c_stride = sizes.columns,
                          .epilogue = {.bias = Input(launch, kBias), .activation = activation_}};
    if (launch.HasInput(kResidual) && !plan.adds_afterwards) {
      operands.epilogue.addend = BroadcastMatrix(launch.input(kResidual));
    }
    plan.gemm.Run(Device::From(launch.device()), operands);
    if (!plan.adds_afterwards) return;

    gs_shape product = WithoutLastAxes(launch.input(kX).shape, 1);
    Append(product, static_cast<int64_t>(sizes.columns));
    AddBroadcast(MakeTensor(GS_FLOAT32, product, operands.c), launch.input(kResidual),
                 launch.output(0));
  }

 private:
  enum : size_t { kX, kWeight, kBias, kResidual };

  size_t Depth(Node node) const {
    return CountFromEnd(node.input(kWeight).shape, transposed_ ? 1 : 2);
  }
  size_t Columns(Node node) const {
    return CountFromEnd(node.input(kWeight).shape, transposed_ ? 2 : 1);
  }
  PanelLayout Layout(Node node) const { return {instruction_set(), Depth(node), Columns(node)}; }

  Activation activation_;
  bool transposed_;
};

}  // namespace

void AddLinearKernel(OperatorSet& set) {
  set.AddKernel<LinearKernel>("cpu", "gearshift", "Linear");
}

}  // namespace gs::cpu
