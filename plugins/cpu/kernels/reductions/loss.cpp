// NegativeLogLikelihoodLoss.
#include "gearshift/ops/reductions/loss.hpp"

#include "kernels/kernels.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

class LossKernel {
 public:
  explicit LossKernel(Node node) : op_(node) { RequireKernelType(Reals{}, node); }

  void Run(const Launch& launch) const {
    WithType(Reals{}, launch.input(ops::ClassLoss::kScores).type,
             [&]<typename T>(T) { Compute<T>(launch); });
  }

 private:
  using Reduction = ops::ClassLoss::Reduction;

  template <typename T>
  void Compute(const Launch& launch) const {
    const gs_tensor& scores = launch.input(ops::ClassLoss::kScores);
    const gs_tensor& labels = launch.input(ops::ClassLoss::kLabels);
    const T* weights = launch.HasInput(ops::ClassLoss::kWeights)
                           ? Data<const T>(launch.input(ops::ClassLoss::kWeights))
                           : nullptr;
    const int64_t classes = scores.shape.sizes[1];
    const size_t inner = ElementCount(scores.shape, 2);
    T* y = Data<T>(launch.output(0));
    double total = 0;
    double total_weight = 0;
    for (size_t i = 0, count = ElementCount(labels.shape); i < count; ++i) {
      const int64_t label =
          labels.type == GS_INT64 ? Data<int64_t>(labels)[i] : Data<int32_t>(labels)[i];
      T loss = 0;
      if (label != op_.ignored_label) {
        if (label < 0 || label >= classes) {
          Fail(GS_OUT_OF_RANGE, "label ", label, " is out of range: there are ", classes,
               " classes");
        }
        const T weight = weights != nullptr ? weights[label] : 1;
        loss = -weight * Data<const T>(scores)[(i / inner * classes + label) * inner + i % inner];
        total_weight += weight;
      }
      total += loss;
      if (op_.reduction == Reduction::kNone) y[i] = loss;
    }
    if (op_.reduction == Reduction::kNone) return;
    *y = static_cast<T>(op_.reduction == Reduction::kMean ? total / total_weight : total);
  }

  ops::ClassLoss op_;
};

}  // namespace

void AddLossKernel(OperatorSet& set) {
  set.AddKernel<LossKernel>("cpu", "", "NegativeLogLikelihoodLoss");
}

}  // namespace gs::cpu::general
