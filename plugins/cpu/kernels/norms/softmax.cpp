// Softmax and LogSoftmax.
#include "gearshift/ops/norms/softmax.hpp"

#include <cmath>

#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/rows.hpp"

namespace gs::cpu {
namespace {

template <bool kLogarithm>
class SoftmaxKernel : public FloatKernel {
 public:
  struct Plan {
    const RowRoutines* routines;
    size_t length;
    size_t inner;
    size_t lines;
    size_t grain;
  };

  SoftmaxKernel(Node node, gs_device* device)
      : FloatKernel(node, device, node.input(0).type == GS_FLOAT64 ? 1 : 0),
        flattens_(ops::Softmax(node).flattens),
        axis_(ResolveAxis(ops::Softmax(node).axis, node.input(0).shape.rank)) {}

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& x = launch.input(0).shape;
    const size_t end = flattens_ ? x.rank : axis_ + 1;
    const size_t length = ElementCount(x, axis_, end);
    const size_t inner = ElementCount(x, end);
    // Neighbouring lines of an inner axis share cache lines, so one thread takes them together.
    const size_t together = std::min(inner, kCacheLineBytes / sizeof(float));
    return {&RowRoutinesFor(instruction_set()), length, inner, ElementCount(x) / length,
            RoundUp(DivideUp(kRowElementsPerThread, length), together)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const SoftmaxOperands operands{Input(launch, 0), Output(launch, 0), plan.length, plan.inner,
                                   kLogarithm};
    Device::From(launch.device())
        .ParallelRanges(plan.lines, plan.grain, [&](size_t begin, size_t end) {
          if (launch.input(0).type == GS_FLOAT64) return RunOnDoubles(launch, plan, {begin, end});
          plan.routines->softmax(operands, {begin, end});
        });
  }

 private:
  static void RunOnDoubles(const Launch& launch, const Plan& plan, Interval lines) {
    const size_t end = plan.length * plan.inner;
    for (size_t line = lines.begin; line < lines.end; ++line) {
      const size_t first = line / plan.inner * end + line % plan.inner;
      const double* x = Data<const double>(launch.input(0)) + first;
      double* y = Data<double>(launch.output(0)) + first;
      double largest = x[0];
      for (size_t i = 0; i < end; i += plan.inner) largest = std::max(largest, x[i]);
      double sum = 0;
      for (size_t i = 0; i < end; i += plan.inner) sum += y[i] = std::exp(x[i] - largest);
      const double log_sum = std::log(sum);
      for (size_t i = 0; i < end; i += plan.inner)
        y[i] = kLogarithm ? x[i] - largest - log_sum : y[i] / sum;
    }
  }

  bool flattens_;
  size_t axis_;
};

}  // namespace

void AddSoftmaxKernels(OperatorSet& set) {
  set.AddKernel<SoftmaxKernel<false>>("cpu", "", "Softmax");
  set.AddKernel<SoftmaxKernel<true>>("cpu", "", "LogSoftmax");
}

}  // namespace gs::cpu
