// QLinearAdd, QLinearMul, QLinearSigmoid and QLinearLeakyRelu.
#include "gearshift/ops/quantisation/elementwise.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/loop_nest.hpp"
#include "kernels/quantisation/code_loops.hpp"
#include "products/narrow/stored.hpp"

namespace gs::cpu::general {
namespace {

ByteScaling ScalingAt(Node node, size_t scale) {
  return {ReadScalar(node, scale, 1), ReadScalar(node, scale + 1, 0)};
}

template <ByteLoop* CodeLoops::* kLoop>
class ByteArithmeticKernel : public FloatKernel {
 public:
  ByteArithmeticKernel(Node node, gs_device* device)
      : FloatKernel(device), alpha_(ops::QLinearLeakyRelu(node).alpha) {}

  LoopNest Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return LoopNest::Broadcasting(launch.output(0).shape,
                                  std::array{&launch.input(0).shape, &launch.input(kLast).shape});
  }

  void Run(const Launch& launch, const LoopNest& nest) const {
    const ByteRows shared{.is_signed = launch.input(0).type == GS_INT8,
                          .a = {.scaling = ScalingAt(launch, 1)},
                          .b = {.scaling = ScalingAt(launch, kLast + 1)},
                          .alpha = alpha_,
                          .result = ScalingAt(launch, kLast + ops::kScaledInputs)};
    const Addresses addresses{Data<void>(launch.output(0)),
                              {Data<void>(launch.input(0)), Data<void>(launch.input(kLast))}};
    ByteLoop* loop = CodeLoopsFor(instruction_set()).*kLoop;
    const auto run_tile = [&](const Tile& tile) {
      ByteRows rows = shared;
      rows.a.repeats = tile.operands[0].column_stride == 0;
      rows.b.repeats = tile.operands[1].column_stride == 0;
      rows.count = tile.columns;
      for (size_t row = 0; row < tile.rows; ++row) {
        rows.a.data = tile.Row<uint8_t>(0, row);
        rows.b.data = tile.Row<uint8_t>(1, row);
        rows.y = tile.DenseRow<uint8_t>(row);
        loop(rows);
      }
    };
    Device::From(launch.device())
        .ParallelRanges(nest.count(), kGrain, [&](size_t begin, size_t end) {
          nest.ForEachTile(addresses, begin, end, run_tile);
        });
  }

 private:
  static constexpr bool kTakesTwo = kLoop == &CodeLoops::add || kLoop == &CodeLoops::multiply;
  static constexpr size_t kLast = kTakesTwo ? size_t{ops::QLinearArithmetic::kB} : 0;  // Operand.

  float alpha_;
};

}  // namespace

void AddByteArithmeticKernels(OperatorSet& set) {
  constexpr const char* kDomain = "com.microsoft";
  set.AddKernel<ByteArithmeticKernel<&CodeLoops::add>>("cpu", kDomain, "QLinearAdd");
  set.AddKernel<ByteArithmeticKernel<&CodeLoops::multiply>>("cpu", kDomain, "QLinearMul");
  set.AddKernel<ByteArithmeticKernel<&CodeLoops::sigmoid>>("cpu", kDomain, "QLinearSigmoid");
  set.AddKernel<ByteArithmeticKernel<&CodeLoops::leaky_relu>>("cpu", kDomain, "QLinearLeakyRelu");
}

}  // namespace gs::cpu::general
