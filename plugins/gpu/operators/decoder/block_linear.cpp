// gearshift.BlockLinear and gearshift.BlockGather. Both read one layout, so a tied table is held
// once.
#include "gearshift/ops/products/block_linear.hpp"

#include "operators/decoder/tiled_product.hpp"

namespace gs::gpu {
namespace {

// A kernel with one constant matrix.
class MatrixKernel {
 public:
  MatrixKernel(Node node, size_t input, const TiledMatrix& matrix)
      : matrix_(matrix), input_(input) {
    RequireSupport(node.IsConstant(input), "input ", input, " is not a constant");
  }

  const char* variant() const { return FormatOf(matrix_.format().type).name; }

  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input == input_) matrix_.Describe(1, form);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    matrix_.Pack(launch, input, 0, 1, target);
  }

 protected:
  const TiledMatrix& matrix() const { return matrix_; }

 private:
  TiledMatrix matrix_;
  size_t input_;
};

class BlockLinearKernel : public MatrixKernel {
 public:
  explicit BlockLinearKernel(Node node) : BlockLinearKernel(node, ops::BlockLinear(node)) {}

  TiledProduct Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t tokens = ElementCount(launch.input(kX).shape) / matrix().depth();
    return {launch, {matrix(), activation_, scale_}, tokens, workspace_bytes};
  }

  static void Run(const Launch& launch, const TiledProduct& product) {
    product.Run(launch, {.x = launch.input(kX).memory,
                         .weights = launch.input(kWeight).memory,
                         .bias = OptionalInput(launch, kBias),
                         .residual = OptionalInput(launch, kResidual),
                         .y = launch.output(0).memory});
  }

 private:
  using enum ops::BlockLinear::Input;
  static_assert(static_cast<int>(ops::BlockLinear::Activation::kTanh) ==
                static_cast<int>(TiledLayer::Activation::kTanh));

  BlockLinearKernel(Node node, const ops::BlockLinear& op)
      : MatrixKernel(node, kWeight, {op.format, op.WeightShape(node), op.is_gated}),
        activation_(static_cast<TiledLayer::Activation>(op.activation)),
        scale_(op.scale) {}

  TiledLayer::Activation activation_;
  float scale_;
};

class BlockGatherKernel : public MatrixKernel {
 public:
  explicit BlockGatherKernel(Node node) : BlockGatherKernel(node, ops::BlockGather(node)) {}

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return ProgramFor(launch,
                      {"decoder/gather.cl", "GatherRows", 4 * kGroupSteps, matrix().Constants()});
  }

  void Run(const Launch& launch, Program* program) const {
    const gs_tensor& ids = launch.input(kIds);
    Queue(launch, program, {ElementCount(ids.shape), DivideUp(matrix().steps(), kGroupSteps)},
          {launch.input(kTable), ids, ids.type == GS_INT64, launch.output(0), matrix().rows(),
           matrix().depth(), matrix().TileBytes(), scale_,
           FaultSlot(launch, "id {} is outside the table, which has {} rows")});
  }

 private:
  using enum ops::BlockGather::Input;
  static constexpr size_t kGroupSteps = 16;

  BlockGatherKernel(Node node, const ops::BlockGather& op)
      : MatrixKernel(node, kTable, {op.format, op.TableShape(node)}), scale_(op.scale) {}

  float scale_;
};

const Family kBlockProducts([](Kernels& kernels) {
  kernels.Add<BlockLinearKernel>("gearshift", {"BlockLinear"});
  kernels.Add<BlockGatherKernel>("gearshift", {"BlockGather"});
});

}  // namespace
}  // namespace gs::gpu
