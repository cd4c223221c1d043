// The pools, in either layout. A global one is a window as large as the image.
#include <cmath>
#include <limits>

#include "gearshift/ops/windows/pool.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/windows/routines.hpp"
#include "kernels/windows/taps.hpp"

namespace gs::cpu {
namespace {

class PoolKernelBase {
 public:
  struct Plan {
    Window window;
    size_t channels;  // That lie side by side. With channels first, each is an image of its own.
    size_t places;    // In all the images.
  };

  explicit PoolKernelBase(Node node) : op_(node) {}

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& y = launch.output(0).shape;
    const gs_shape extent = op_.layout.Extent(launch.input(0).shape);
    const size_t channels = op_.layout.channels_last() ? CountFromEnd(y, 1) : 1;
    return {op_.is_global ? Whole(extent) : op_.window.Over(extent, op_.window.kernel()), channels,
            ElementCount(y) / channels};
  }

 protected:
  const ops::Pool& op() const { return op_; }

  // Calls body(cursor, place).
  template <typename Body>
  static void ForEachPlace(const Launch& launch, const Plan& plan, const Body& body) {
    const size_t grain = GrainOfSteps(plan.window.tap_count() * plan.channels);
    Device::From(launch.device()).ParallelRanges(plan.places, grain, [&](size_t begin, size_t end) {
      WindowCursor cursor(plan.window, begin);
      for (size_t place = begin; place < end; ++place, cursor.Advance()) body(cursor, place);
    });
  }

 private:
  // On one axis, which makes each image a single run of taps.
  static Window Whole(const gs_shape& extent) {
    const auto pixels = static_cast<int64_t>(ElementCount(extent));
    return {1, {WindowAxis{.pixels = pixels, .places = 1, .taps = pixels}}};
  }

  ops::Pool op_;
};

class MaxPoolKernel : public PoolKernelBase {
 public:
  explicit MaxPoolKernel(Node node) : PoolKernelBase(node) {
    const gs_type type = node.input(0).type;
    RequireSupport(type == GS_FLOAT32 || type == GS_INT8 || type == GS_UINT8,
                   "the cpu kernel takes float32, int8 and uint8, and not ", TypeName(type));
  }

  void Run(const Launch& launch, const Plan& plan) const {
    if (plan.channels > 1) return RunOnChannels(launch, plan);
    switch (launch.input(0).type) {
      case GS_INT8: return RunOnPlanes<int8_t>(launch, plan);
      case GS_UINT8: return RunOnPlanes<uint8_t>(launch, plan);
      default: return RunOnPlanes<float>(launch, plan);
    }
  }

 private:
  static void RunOnChannels(const Launch& launch, const Plan& plan) {
    const auto keep_largest =
        VisionRoutinesFor(Device::From(launch.device()).instruction_set()).keep_largest;
    const float* x = Data<float>(launch.input(0));
    float* y = Data<float>(launch.output(0));
    ForEachPlace(launch, plan, [&](const WindowCursor& cursor, size_t place) {
      float* largest = y + place * plan.channels;
      std::fill_n(largest, plan.channels, -std::numeric_limits<float>::infinity());
      cursor.ForEachRun([&](size_t /*tap*/, size_t pixel, size_t count) {
        keep_largest(x + pixel * plan.channels, count, plan.channels, largest);
      });
    });
  }

  template <typename T>
  void RunOnPlanes(const Launch& launch, const Plan& plan) const {
    using Limits = std::numeric_limits<T>;
    const T* x = Data<T>(launch.input(0));
    T* y = Data<T>(launch.output(0));
    int64_t* indices = launch.HasOutput(ops::Pool::kIndices)
                           ? Data<int64_t>(launch.output(ops::Pool::kIndices))
                           : nullptr;
    ForEachPlace(launch, plan, [&](const WindowCursor& cursor, size_t place) {
      T largest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
      int64_t found = -1;
      cursor.ForEachTap([&](size_t /*tap*/, size_t pixel) {
        if (found >= 0 && (x[pixel] <= largest || std::isnan(largest))) return;
        largest = x[pixel];
        found = static_cast<int64_t>(pixel);
      });
      y[place] = largest;
      if (indices == nullptr) return;
      indices[place] = op().column_major && found >= 0 ? ColumnMajor(plan.window, found) : found;
    });
  }

  // Only the spatial axes change their order.
  static int64_t ColumnMajor(const Window& window, int64_t pixel) {
    int64_t within = 0;
    for (size_t i = window.rank; i-- > 0;) {
      within = within * window.axis[i].pixels + pixel % window.axis[i].pixels;
      pixel /= window.axis[i].pixels;
    }
    return pixel * static_cast<int64_t>(window.pixel_count()) + within;
  }
};

// The mean of each window, or its p-norm.
class SumPoolKernel : public PoolKernelBase, public FloatKernel {
 public:
  SumPoolKernel(Node node, gs_device* device) : PoolKernelBase(node), FloatKernel(node, device) {}

  void Run(const Launch& launch, const Plan& plan) const {
    const float* x = Input(launch, 0);
    float* y = Output(launch, 0);
    const size_t channels = plan.channels;
    const bool is_norm = op().kind == ops::Pool::Kind::kNorm;
    ForEachPlace(launch, plan, [&](const WindowCursor& cursor, size_t place) {
      if (channels == 1) {
        y[place] = static_cast<float>(is_norm ? Norm(cursor, x) : Mean(cursor, x));
        return;
      }
      float* means = y + place * channels;
      std::fill_n(means, channels, 0.0F);
      cursor.ForEachTap([&](size_t /*tap*/, size_t pixel) {
        for (size_t c = 0; c < channels; ++c) means[c] += x[pixel * channels + c];
      });
      const auto count = static_cast<float>(cursor.CountTaps(op().counts_padding));
      for (size_t c = 0; c < channels; ++c) means[c] /= count;
    });
  }

 private:
  double Mean(const WindowCursor& cursor, const float* x) const {
    double sum = 0;
    cursor.ForEachTap([&](size_t /*tap*/, size_t pixel) { sum += x[pixel]; });
    return sum / static_cast<double>(cursor.CountTaps(op().counts_padding));
  }

  double Norm(const WindowCursor& cursor, const float* x) const {
    const auto power = static_cast<double>(op().p);
    double sum = 0;
    cursor.ForEachTap(
        [&](size_t /*tap*/, size_t pixel) { sum += std::pow(std::abs(x[pixel]), power); });
    return std::pow(sum, 1 / power);
  }
};

}  // namespace

void AddPoolKernels(OperatorSet& set) {
  for (const char* op : {"MaxPool", "GlobalMaxPool"}) set.AddKernel<MaxPoolKernel>("cpu", "", op);
  for (const char* op : {"AveragePool", "GlobalAveragePool", "LpPool", "GlobalLpPool"}) {
    set.AddKernel<SumPoolKernel>("cpu", "", op);
  }
  set.AddKernel<MaxPoolKernel>("cpu", "gearshift", "ChannelsLastMaxPool");
  set.AddKernel<SumPoolKernel>("cpu", "gearshift", "ChannelsLastAveragePool");
}

}  // namespace gs::cpu
