// gearshift.TopCandidates. Few logits beat the worst that is kept, so a vector loop skips the rest.
#include "gearshift/ops/reductions/candidates.hpp"

#include <cmath>
#include <limits>

#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/rows.hpp"

namespace gs::cpu {
namespace {

class TopCandidatesKernel : public FloatKernel {
 public:
  TopCandidatesKernel(Node node, gs_device* device) : FloatKernel(node, device), op_(node) {}

  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.input(0).shape;
    const size_t length = CountFromEnd(shape, 1);
    const auto count = static_cast<size_t>(op_.count);
    const size_t limit = std::min(length, static_cast<size_t>(op_.limit));
    const auto run = [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        const float* logits = Input(launch, 0) + row * length;
        const std::span ids(Data<int32_t>(launch.output(kIds)) + row * count, count);
        KeepBest({logits, limit}, ids);
        std::ranges::transform(ids, Output(launch, kLogits) + row * count,
                               [&](int32_t id) { return logits[id]; });
        Output(launch, kLogSum)[row] =
            RowRoutinesFor(instruction_set()).log_sum_exp(logits, length);
      }
    };
    Device::From(launch.device())
        .ParallelRanges(CountFromEnd(shape, 2), DivideUp(kRowElementsPerThread, length), run);
  }

 private:
  using enum ops::TopCandidates::Output;

  void KeepBest(std::span<const float> logits, std::span<int32_t> best) const {
    const auto find_above = RowRoutinesFor(instruction_set()).find_above;
    const auto rank = [&](auto id) {
      const float logit = logits[static_cast<size_t>(id)];
      return std::isnan(logit) ? std::numeric_limits<float>::infinity() : logit;
    };
    for (size_t id = 0; id < logits.size(); ++id) {
      if (id >= best.size()) {
        id += find_above(&logits[id], logits.size() - id, rank(best.back()));
        if (id == logits.size()) return;
        if (rank(id) == rank(best.back())) continue;  // NaN is found even above infinity.
      }
      size_t place = std::min(id, best.size() - 1);
      for (; place > 0 && rank(best[place - 1]) < rank(id); --place) best[place] = best[place - 1];
      best[place] = static_cast<int32_t>(id);
    }
  }

  ops::TopCandidates op_;
};

}  // namespace

void AddCandidatesKernel(OperatorSet& set) {
  set.AddKernel<TopCandidatesKernel>("cpu", "gearshift", "TopCandidates");
}

}  // namespace gs::cpu
