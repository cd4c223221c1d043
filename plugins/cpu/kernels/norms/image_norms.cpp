// The normalisations of images.
#include <cmath>
#include <utility>

#include "gearshift/ops/norms/image_norms.hpp"
#include "kernels/elements.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/rows.hpp"
#include "kernels/windows/taps.hpp"

namespace gs::cpu {
namespace {

// A tensor as [outer, size, inner] around one axis.
struct AroundImageAxis {
  AroundImageAxis(const gs_shape& shape, size_t axis)
      : outer(ElementCount(shape, 0, axis)),
        size(ElementCount(shape, axis, axis + 1)),
        inner(ElementCount(shape, axis + 1)) {}

  size_t outer;
  size_t size;
  size_t inner;
};

// Of the runs of that length for which for_each(visit) calls visit(the run's number).
template <typename ForEach>
Moments MomentsOfRuns(const RowRoutines& routines, const float* x, size_t length,
                      const ForEach& for_each) {
  Moments all{};
  double count = 0;
  for_each([&](size_t run) {
    const Moments part = routines.moments(x + run * length, length);
    const double distance = part.mean - all.mean;
    all.mean += distance / ++count;
    all.variance += (part.variance + distance * (part.mean - all.mean) - all.variance) / count;
  });
  return all;
}

class AffineNormKernel : public FloatKernel {
 public:
  AffineNormKernel(Node node, gs_device* device)
      : FloatKernel(node, device), epsilon_(ops::AffineNormalization(node).epsilon) {}

 protected:
  using enum ops::AffineNormalization::Input;

  // Writes one channel of one image, with the scale and the bias at `parameter`.
  void Apply(const Launch& launch, Moments moments, size_t parameter, size_t plane,
             size_t pixels) const {
    const float* x = Input(launch, kX) + plane * pixels;
    float* y = Output(launch, 0) + plane * pixels;
    const auto mean = static_cast<float>(moments.mean);
    const auto factor = static_cast<float>(Input(launch, kScale)[parameter] /
                                           std::sqrt(moments.variance + epsilon_));
    RowRoutinesFor(instruction_set())
        .rescale(x, y, pixels, mean, factor, Input(launch, kBias)[parameter]);
  }

  float epsilon() const { return epsilon_; }

 private:
  float epsilon_;
};

class BatchNormKernel : public AffineNormKernel {
 public:
  BatchNormKernel(Node node, gs_device* device) : AffineNormKernel(node, device), op_(node) {}

  void Run(const Launch& launch) const {
    const AroundImageAxis x(launch.input(kX).shape, 1);
    Device::From(launch.device())
        .ParallelRanges(x.size, GrainOfSteps(x.outer * x.inner), [&](size_t begin, size_t end) {
          for (size_t channel = begin; channel < end; ++channel) RunChannel(launch, x, channel);
        });
  }

 private:
  using enum ops::BatchNormalization::Statistic;
  using enum ops::BatchNormalization::Output;

  void RunChannel(const Launch& launch, const AroundImageAxis& x, size_t channel) const {
    Moments moments{Input(launch, kMean)[channel], Input(launch, kVariance)[channel]};
    if (op_.trains) {
      moments = MomentsOfRuns(RowRoutinesFor(instruction_set()), Input(launch, kX), x.inner,
                              [&](const auto& visit) {
                                for (size_t n = 0; n < x.outer; ++n) visit(n * x.size + channel);
                              });
      Update(launch, kMean, kRunningMean, channel, moments.mean);
      Update(launch, kVariance, kRunningVariance, channel, moments.variance);
    }
    for (size_t n = 0; n < x.outer; ++n) {
      Apply(launch, moments, channel, n * x.size + channel, x.inner);
    }
  }

  void Update(const Launch& launch, size_t input, size_t output, size_t channel,
              double current) const {
    if (!launch.HasOutput(output)) return;
    const double momentum = op_.momentum;
    Output(launch, output)[channel] =
        static_cast<float>(Input(launch, input)[channel] * momentum + current * (1 - momentum));
  }

  ops::BatchNormalization op_;
};

// InstanceNormalization has a group for each channel.
class GroupNormKernel : public AffineNormKernel {
 public:
  GroupNormKernel(Node node, gs_device* device)
      : AffineNormKernel(node, device),
        groups_(static_cast<size_t>(
            node.op() == "GroupNormalization" ? ops::GroupNormalization(node).groups : 0)) {}

  void Run(const Launch& launch) const {
    const AroundImageAxis x(launch.input(kX).shape, 1);
    const size_t groups = groups_ > 0 ? groups_ : x.size;
    const size_t channels = x.size / groups;
    const size_t count = channels * x.inner;
    // Before opset 21 a group's channels share their scale and bias.
    const size_t sharing = x.size / ElementCount(launch.input(kScale).shape);
    const auto run_group = [&](size_t group) {
      const auto moments =
          RowRoutinesFor(instruction_set()).moments(Input(launch, kX) + group * count, count);
      for (size_t plane = group * channels; plane < (group + 1) * channels; ++plane) {
        Apply(launch, moments, plane % x.size / sharing, plane, x.inner);
      }
    };
    Device::From(launch.device())
        .ParallelRanges(x.outer * groups, GrainOfSteps(count), [&](size_t begin, size_t end) {
          for (size_t group = begin; group < end; ++group) run_group(group);
        });
  }

 private:
  size_t groups_;
};

class ChannelsLastNormKernel : public AffineNormKernel {
 public:
  using AffineNormKernel::AffineNormKernel;

  void Run(const Launch& launch) const {
    constexpr size_t kChannels = kCacheLineBytes / sizeof(float);
    const gs_shape& shape = launch.input(kX).shape;
    const size_t channels = CountFromEnd(shape, 1);
    const size_t pixels = ElementCount(shape, 1, shape.rank - 1);
    const size_t parts = DivideUp(channels, kChannels);
    const auto normalize = RowRoutinesFor(instruction_set()).normalize_columns;
    Device::From(launch.device())
        .ParallelRanges(
            ElementCount(shape, 0, 1) * parts, GrainOfSteps(pixels * kChannels),
            [&](size_t begin, size_t end) {
              for (size_t item = begin; item < end; ++item) {
                const size_t channel = item % parts * kChannels;
                const size_t first = item / parts * pixels * channels + channel;
                normalize({Input(launch, kX) + first, Output(launch, 0) + first, pixels, channels,
                           std::min(kChannels, channels - channel), Input(launch, kScale) + channel,
                           Input(launch, kBias) + channel, epsilon()});
              }
            });
  }
};

class LocalResponseKernel : public FloatKernel {
 public:
  LocalResponseKernel(Node node, gs_device* device) : FloatKernel(node, device), op_(node) {}

  void Run(const Launch& launch) const {
    const auto [images, channels, pixels] = AroundImageAxis(launch.input(0).shape, 1);
    const float* x = Input(launch, 0);
    float* y = Output(launch, 0);
    const auto size = static_cast<size_t>(op_.size);
    const float alpha = op_.alpha / static_cast<float>(size);
    for (size_t plane = 0; plane < images * channels; ++plane) {
      const size_t first = plane - std::min(plane % channels, (size - 1) / 2);
      const size_t last = plane + std::min(channels - 1 - plane % channels, size / 2);
      for (size_t i = 0; i < pixels; ++i) {
        float sum = 0;
        for (size_t p = first; p <= last; ++p) sum += x[p * pixels + i] * x[p * pixels + i];
        y[plane * pixels + i] = x[plane * pixels + i] / std::pow(op_.bias + alpha * sum, op_.beta);
      }
    }
  }

 private:
  ops::LocalResponseNormalization op_;
};

class LpNormKernel : public FloatKernel {
 public:
  LpNormKernel(Node node, gs_device* device)
      : FloatKernel(node, device),
        axis_(ops::LpNormalization(node).axis),
        squares_(ops::LpNormalization(node).p == 2) {}

  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.input(0).shape;
    const auto [outer, size, inner] = AroundImageAxis(shape, ResolveAxis(axis_, shape.rank));
    const auto normalize = squares_ ? NormalizeLine<true> : NormalizeLine<false>;
    general::ForEachRow(Device::From(launch.device()), outer * inner, size * sizeof(float),
                        [&, length = size, step = inner](size_t line) {
                          const size_t first = line / step * length * step + line % step;
                          normalize(Input(launch, 0) + first, Output(launch, 0) + first, length,
                                    step);
                        });
  }

 private:
  // In float64, where no square overflows. Terms go in fours, since each sum waits for the last.
  template <bool kSquares>
  static void NormalizeLine(const float* x, float* y, size_t length, size_t step) {
    const auto term = [&](size_t i) {
      const double value = x[i * step];
      return kSquares ? value * value : std::abs(value);
    };
    double sum = 0;
    size_t i = 0;
    for (; i + 4 <= length; i += 4) sum += (term(i) + term(i + 1)) + (term(i + 2) + term(i + 3));
    for (; i < length; ++i) sum += term(i);
    const double factor = sum == 0 ? 0 : 1 / (kSquares ? std::sqrt(sum) : sum);
    for (i = 0; i < length * step; i += step) y[i] = static_cast<float>(x[i] * factor);
  }

  int64_t axis_;
  bool squares_;
};

class MeanVarianceKernel : public FloatKernel {
 public:
  MeanVarianceKernel(Node node, gs_device* device)
      : FloatKernel(node, device),
        axes_(ResolveAxes(ops::MeanVarianceNormalization(node).axes.values(),
                          node.input(0).shape.rank)) {}

  void Run(const Launch& launch) const {
    constexpr double kEpsilon = 1e-9;
    const gs_shape& shape = launch.input(0).shape;
    const RowRoutines& routines = RowRoutinesFor(instruction_set());
    const float* x = Input(launch, 0);
    float* y = Output(launch, 0);
    // The last of the axes make up runs, of neighbouring elements.
    gs_shape runs = shape;
    size_t length = 1;
    for (size_t axis = shape.rank; axis > 0 && axes_[axis - 1]; --axis) {
      length *= static_cast<size_t>(std::exchange(runs.sizes[axis - 1], 1));
    }
    ForEachOn(runs, ~axes_, 0, 0, [&](size_t first) {
      const auto members = [&](const auto& visit) { ForEachOn(runs, axes_, 0, first, visit); };
      const Moments moments = MomentsOfRuns(routines, x, length, members);
      const auto factor = static_cast<float>(1 / (std::sqrt(moments.variance) + kEpsilon));
      members([&](size_t run) {
        routines.rescale(x + run * length, y + run * length, length,
                         static_cast<float>(moments.mean), factor, 0);
      });
    });
  }

 private:
  // Visits the elements that differ from the one at `index` only on these axes.
  template <typename Visit>
  static void ForEachOn(const gs_shape& shape, AxisSet axes, size_t axis, size_t index,
                        const Visit& visit) {
    if (axis == shape.rank) return visit(index);
    const AroundImageAxis around(shape, axis);
    for (size_t i = 0; i < (axes[axis] ? around.size : 1); ++i) {
      ForEachOn(shape, axes, axis + 1, index + i * around.inner, visit);
    }
  }

  AxisSet axes_;
};

}  // namespace

void AddImageNormKernels(OperatorSet& set) {
  set.AddKernel<BatchNormKernel>("cpu", "", "BatchNormalization");
  set.AddKernel<GroupNormKernel>("cpu", "", "InstanceNormalization");
  set.AddKernel<GroupNormKernel>("cpu", "", "GroupNormalization");
  set.AddKernel<ChannelsLastNormKernel>("cpu", "gearshift", "ChannelsLastInstanceNormalization");
  set.AddKernel<LocalResponseKernel>("cpu", "", "LRN");
  set.AddKernel<LpNormKernel>("cpu", "", "LpNormalization");
  set.AddKernel<MeanVarianceKernel>("cpu", "", "MeanVarianceNormalization");
}

}  // namespace gs::cpu
