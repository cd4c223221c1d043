// Products of two tensors of bytes, in all their spellings. A constant matrix B is packed at load,
// and any other in each run.
#include "gearshift/ops/products/integer_matmul.hpp"
#include "kernels/quantisation/dynamic.hpp"
#include "products/integer_matrix.hpp"
#include "products/kernels.hpp"
#include "products/linear_tail.hpp"

namespace gs::cpu {
namespace {

class IntegerMatMulKernel : public FloatKernel {
 public:
  struct Plan {
    IntegerMatrix b;
    LinearTail::Plan tail;
    BroadcastIndex a_matrix;
    BroadcastIndex b_matrix;
    size_t products;
    // Offsets in the workspace.
    size_t quantised_a, rows_of_a, packed_b, b_zeros, scales, unrounded;
  };

  IntegerMatMulKernel(Node node, gs_device* device)
      : FloatKernel(device),
        inputs_(node.op()),
        tail_(inputs_, ops::IntegerMatMul(node).activation),
        packs_at_load_(node.IsConstant(inputs_.b) && node.input(inputs_.b).shape.rank == 2 &&
                       ElementCount(node.input(inputs_.b).shape) > 0) {
    RequireSupport(!IsHalf(node.output(0).type), "the cpu kernel gives float32, not ",
                   TypeName(node.output(0).type));
  }

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input != inputs_.b || !packs_at_load_) return;
    const IntegerMatrix b(instruction_set(), launch.input(input));
    StrCat("cpu.bytes/", b.form().panel_columns(), '/', launch.input(input).type, '/',
           b.form().depth, 'x', b.form().columns)
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = b.word_count() * sizeof(uint32_t);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    IntegerMatrix(instruction_set(), launch.input(input))
        .Pack(Device::From(launch.device()), launch.input(input), 0, gs_memory_address(target));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_tensor& a = launch.input(0);
    const IntegerMatrix b(instruction_set(), launch.input(inputs_.b));
    const gs_shape a_batch = WithoutLastAxes(a.shape, 2);
    const gs_shape b_batch = WithoutLastAxes(launch.input(inputs_.b).shape, 2);
    const gs_shape batch = Broadcast(a_batch, b_batch);
    const size_t products = ElementCount(b_batch) == 1 ? 1 : ElementCount(batch);
    const size_t rows = CountFromEnd(a.shape, 2) * ElementCount(batch) / products;
    const bool rounds_result = launch.HasInput(inputs_.y_scale);

    WorkspaceLayout workspace;
    const Plan plan{
        .b = b,
        .tail = tail_.Prepare(launch, {rows, b.form().depth, b.form().columns}, workspace),
        .a_matrix = {a_batch, batch},
        .b_matrix = {b_batch, batch},
        .products = products,
        .quantised_a = workspace.Add(a.type == GS_FLOAT32 ? DivideUp(ElementCount(a.shape), 4) : 0),
        .rows_of_a = workspace.Add(b.ScratchCount(rows)),
        .packed_b = workspace.Add(packs_at_load_ ? 0 : b.word_count()),
        .b_zeros = workspace.Add(b.form().padded_columns()),
        .scales = workspace.Add(b.form().padded_columns()),
        .unrounded = workspace.Add(rounds_result ? ElementCount(launch.output(0).shape) : 0)};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const ScaledBytes a = ReadLeft(launch, plan);
    IntegerOperands operands{.b_zeros = WriteZeros(launch, plan),
                             .scales = WriteScales(launch, plan, a.scale)};
    const bool rounds_result = launch.HasInput(inputs_.y_scale);
    float* unrounded = Workspace(launch) + plan.unrounded;
    tail_.Run(launch, plan.tail, [&](const GemmOperands& output) {
      operands.output = output;
      if (rounds_result) operands.output.c = unrounded;
      for (size_t product = 0; product < plan.products; ++product) {
        Multiply(launch, plan, a.bytes, product, operands);
      }
    });
    if (!rounds_result) return;
    const gs_tensor& y = launch.output(0);
    IntegerRoutinesFor(instruction_set())
        .round_to_bytes({unrounded, ElementCount(y.shape)},
                        RoundingTo(y.type, 1, ReadScalar(launch, inputs_.y_zero, 0)),
                        Data<uint8_t>(y));
  }

 private:
  struct ScaledBytes {
    LeftBytes bytes;
    float scale;
  };

  template <typename T>
  static T* Scratch(const Launch& launch, size_t offset) {
    return reinterpret_cast<T*>(Workspace(launch) + offset);
  }

  ScaledBytes ReadLeft(const Launch& launch, const Plan& plan) const {
    const gs_tensor& a = launch.input(0);
    const uint8_t* data = Data<const uint8_t>(a);
    Rounding rounding{ReadScalar(launch, inputs_.a_scale, 1),
                      ReadScalar(launch, inputs_.a_zero, 0)};
    if (a.type == GS_FLOAT32) {
      auto* quantised = Scratch<uint8_t>(launch, plan.quantised_a);
      rounding =
          QuantiseDynamically(Device::From(launch.device()), Elements<const float>(a), quantised);
      data = quantised;
    }
    return {{data, a.type == GS_INT8 ? GS_INT8 : GS_UINT8, static_cast<int32_t>(rounding.zero)},
            rounding.scale};
  }

  // An input with one element, or one for each column. It is zero where the node has none.
  static std::span<float> ReadColumns(const Launch& launch, const Plan& plan, size_t input) {
    const std::span values(Workspace(launch) + plan.scales, plan.b.form().padded_columns());
    const size_t columns = launch.HasInput(input) ? plan.b.form().columns : 0;
    std::ranges::fill(values.subspan(columns), 0.0f);
    if (columns == 0) return values;
    const gs_tensor& tensor = launch.input(input);
    const size_t stride = ElementCount(tensor.shape) == 1 ? 0 : 1;
    ReadRow({Data<const void>(tensor), tensor.type, 0, 0, stride}, 0, columns, values.data());
    return values;
  }

  // It borrows the place of the scales.
  const int32_t* WriteZeros(const Launch& launch, const Plan& plan) const {
    auto* zeros = Scratch<int32_t>(launch, plan.b_zeros);
    std::ranges::transform(ReadColumns(launch, plan, inputs_.b_zero), zeros,
                           [&](float zero) { return plan.b.PackedZero(zero); });
    return zeros;
  }

  const float* WriteScales(const Launch& launch, const Plan& plan, float a_scale) const {
    if (!launch.HasInput(inputs_.b_scale)) return nullptr;
    const float y_scale = ReadScalar(launch, inputs_.y_scale, 1);
    const std::span scales = ReadColumns(launch, plan, inputs_.b_scale);
    for (float& scale : scales) scale = a_scale * scale / y_scale;
    return scales.data();
  }

  void Multiply(const Launch& launch, const Plan& plan, LeftBytes a, size_t product,
                IntegerOperands operands) const {
    Device& device = Device::From(launch.device());
    const GemmSizes sizes = plan.tail.gemm.sizes();
    const gs_tensor& b = launch.input(inputs_.b);
    void* packed = packs_at_load_ ? Data<void>(b) : Workspace(launch) + plan.packed_b;
    if (!packs_at_load_) plan.b.Pack(device, b, plan.b_matrix(product), packed);
    a.data += plan.a_matrix(product) * sizes.rows * sizes.depth;
    operands.b = packed;
    operands.output.c += product * sizes.rows * sizes.columns;
    plan.b.Multiply(device, plan.tail.gemm, a, operands, Workspace(launch) + plan.rows_of_a);
  }

  ProductInputs inputs_;
  LinearTail tail_;
  bool packs_at_load_;
};

}  // namespace

void AddIntegerProductKernels(OperatorSet& set) {
  set.AddKernel<IntegerMatMulKernel>("cpu", "", "MatMulInteger");
  set.AddKernel<IntegerMatMulKernel>("cpu", "", "QLinearMatMul");
  set.AddKernel<IntegerMatMulKernel>("cpu", "com.microsoft", "MatMulIntegerToFloat");
  set.AddKernel<IntegerMatMulKernel>("cpu", "com.microsoft", "DynamicQuantizeMatMul");
  set.AddKernel<IntegerMatMulKernel>("cpu", "gearshift", "IntegerLinear");
}

}  // namespace gs::cpu
