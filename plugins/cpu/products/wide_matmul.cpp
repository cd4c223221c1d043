// MatMul and Gemm of float64, and of integers of 32 and 64 bits.
#include "gearshift/ops/products/matmul.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/scalar.hpp"
#include "products/gemm.hpp"
#include "products/kernels.hpp"
#include "products/wide_loops.hpp"

namespace gs::cpu {
namespace {

// MatMul has Gemm's defaults.
class WideMatMulKernel : public FloatKernel {
 public:
  struct Plan {
    GemmSizes sizes;
    BroadcastIndex a_matrix;
    BroadcastIndex b_matrix;
    size_t products;
  };

  WideMatMulKernel(Node node, gs_device* device) : FloatKernel(device), op_(node) {
    RequireKernelType(Types{}, node);
  }

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& a = launch.input(ops::Gemm::kA).shape;
    const gs_shape& b = launch.input(ops::Gemm::kB).shape;
    const gs_shape batch = Broadcast(BatchShape(a), BatchShape(b));
    const GemmSizes sizes{CountFromEnd(a, op_.transposes_a ? 1 : 2),
                          CountFromEnd(a, op_.transposes_a ? 2 : 1),
                          b.rank == 1 ? 1 : CountFromEnd(b, op_.transposes_b ? 2 : 1)};
    return {sizes, {BatchShape(a), batch}, {BatchShape(b), batch}, ElementCount(batch)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const GemmSizes sizes = plan.sizes;
    const gs_type type = launch.output(0).type;
    const WideLoops& loops = WideLoopsFor(instruction_set());
    WideLoop* loop = ElementBytes(type) == sizeof(uint32_t) ? loops.of_32_bits : loops.of_64_bits;
    if (type == GS_FLOAT64) loop = loops.of_float64;
    const size_t row_blocks = DivideUp(sizes.rows, kBlock.rows);
    const size_t column_blocks = DivideUp(sizes.columns, kBlock.columns);
    const auto multiply = [&](size_t item, size_t /*thread*/) {
      const size_t product = item / column_blocks / row_blocks;
      loop({MatrixOf(launch.input(ops::Gemm::kA), plan.a_matrix(product), sizes.rows, sizes.depth,
                     op_.transposes_a),
            MatrixOf(launch.input(ops::Gemm::kB), plan.b_matrix(product), sizes.depth,
                     sizes.columns, op_.transposes_b),
            Data<std::byte>(launch.output(0)) +
                product * sizes.rows * sizes.columns * ElementBytes(type),
            sizes.depth, sizes.columns},
           PartOf(sizes.rows, kWideTileRows, item / column_blocks % row_blocks, row_blocks),
           PartOf(sizes.columns, kBlock.columns, item % column_blocks, column_blocks));
    };
    Device::From(launch.device())
        .ParallelForIf(IsWorthSharing(sizes, plan.products),
                       plan.products * row_blocks * column_blocks, multiply);
    if (op_.alpha == 1 && !launch.HasInput(ops::Gemm::kC)) return;
    general::WithType(Types{}, type, [&]<typename T>(T) { ScaleAndAdd<T>(launch, sizes); });
  }

 private:
  using Types = general::TypeList<double, int32_t, uint32_t, int64_t, uint64_t>;

  static constexpr TileShape kBlock{240, 64};

  static WideMatrix MatrixOf(const gs_tensor& tensor, size_t index, size_t rows, size_t columns,
                             bool transposed) {
    return {Data<std::byte>(tensor) + index * rows * columns * ElementBytes(tensor.type),
            transposed ? 1 : columns, transposed ? rows : 1};
  }

  // Integers stay exact unless they are scaled.
  template <typename T>
  void ScaleAndAdd(const Launch& launch, GemmSizes sizes) const {
    const T zero{};
    WideMatrix c{&zero, 0, 0};
    if (launch.HasInput(ops::Gemm::kC) && op_.beta != 0) {
      const MatrixView strides = BroadcastMatrix(launch.input(ops::Gemm::kC));
      c = {Data<void>(launch.input(ops::Gemm::kC)), strides.row_stride, strides.column_stride};
    }
    const bool is_plain = op_.alpha == 1 && (op_.beta == 1 || op_.beta == 0);
    T* y = Data<T>(launch.output(0));
    for (size_t row = 0; row < sizes.rows; ++row) {
      for (size_t column = 0; column < sizes.columns; ++column, ++y) {
        const T addend = *c.At<T>(row, column);
        *y = is_plain ? static_cast<T>(general::Wrapping(*y) + general::Wrapping(addend))
                      : general::Convert<T>(op_.alpha * static_cast<double>(*y) +
                                            op_.beta * static_cast<double>(addend));
      }
    }
  }

  ops::Gemm op_;
};

}  // namespace

void AddWideMatMulKernels(OperatorSet& set) {
  for (const char* op : {"MatMul", "Gemm"}) set.AddKernel<WideMatMulKernel>("cpu", "", op);
}

}  // namespace gs::cpu
