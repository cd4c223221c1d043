// The operators on grids and boxes, as plain loops.
#include <cstring>
#include <numeric>
#include <utility>

#include "gearshift/ops/sampling/grid.hpp"
#include "gearshift/ops/sampling/roi_align.hpp"
#include "gearshift/ops/sampling/suppression.hpp"
#include "kernels/elements.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/sampling/interpolation.hpp"

namespace gs::cpu {
namespace {

class GridSampleKernel : public FloatKernel {
 public:
  GridSampleKernel(Node node, gs_device* device)
      : FloatKernel(node, device), op_(node), filter_{op_.interpolation} {}

  void Run(const Launch& launch) const {
    const gs_shape& x = launch.input(kX).shape;
    const gs_shape& y = launch.output(0).shape;
    const size_t pixels = ElementCount(x, 2);
    const size_t points = ElementCount(y, 2);
    const size_t channels = ElementCount(x, 1, 2);
    Require(pixels > 0, "an image of ", x, " has nothing to sample");
    float* out = Output(launch, 0);
    std::fill_n(out, ElementCount(y), 0.0F);
    const auto sample = [&](size_t i) {
      const size_t first = i / points * channels;
      const float* image = Input(launch, kX) + first * pixels;
      float* sums = out + first * points + i % points;
      Blend(x, Input(launch, kGrid) + i * (x.rank - 2), 2, 0, 1, [&](size_t pixel, float weight) {
        for (size_t c = 0; c < channels; ++c)
          sums[c * points] += weight * image[c * pixels + pixel];
      });
    };
    general::ForEachRow(Device::From(launch.device()), ElementCount(y, 0, 1) * points,
                        4 * channels * sizeof(float), sample);
  }

 private:
  using enum ops::GridSample::Input;
  using Padding = ops::GridSample::Padding;

  // Where the padding reads for this coordinate. Zeros stay outside.
  float Padded(float at, float size) const {
    if (op_.padding == Padding::kZeros) return at;
    if (op_.padding == Padding::kReflection && size > 1) {
      const float low = op_.aligns_corners ? 0 : -0.5F;
      const float span = size - 1 - 2 * low;
      const float folded = std::fmod(std::abs(at - low), 2 * span);
      at = low + std::min(folded, 2 * span - folded);
    }
    return std::clamp(at, 0.0F, size - 1);
  }

  // Calls visit(pixel, weight) for the pixels around a point, which lists the last axis first.
  template <typename Visit>
  void Blend(const gs_shape& x, const float* point, size_t axis, size_t pixel, float weight,
             const Visit& visit) const {
    if (axis == x.rank) return visit(pixel, weight);
    const auto size = static_cast<float>(x.sizes[axis]);
    const auto take = [&](float at, float share) {
      at = Padded(at, size);
      if (!(at >= 0 && at < size)) return;
      Blend(x, point, axis + 1,
            pixel * static_cast<size_t>(x.sizes[axis]) + static_cast<size_t>(at), weight * share,
            visit);
    };
    const float shifted = point[x.rank - 1 - axis] + 1;
    float at = op_.aligns_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
    if (filter_.kind != Interpolation::kCubic) at = Padded(at, size);
    if (filter_.kind == Interpolation::kNearest) return take(std::nearbyint(at), 1);
    const auto radius = static_cast<int>(filter_.radius());
    for (int step = 1 - radius; step <= radius; ++step) {
      const auto offset = static_cast<float>(step);
      take(std::floor(at) + offset, filter_.Weight(at - std::floor(at) - offset));
    }
  }

  ops::GridSample op_;
  InterpolationFilter filter_;
};

class AffineGridKernel : public FloatKernel {
 public:
  AffineGridKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({ops::AffineGrid::kSize})), op_(node) {}

  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.output(0).shape;
    const size_t axes = shape.rank - 2;
    const size_t width = CountFromEnd(shape, 2);
    const double first = Centre(0, static_cast<double>(width));
    const double step = Centre(1, static_cast<double>(width)) - first;
    const auto write_line = [&](size_t line) {
      float* y = Output(launch, 0) + line * width * axes;
      std::array<double, 3> point{first};
      size_t rest = line;
      for (size_t k = 1; k < axes; ++k) {
        const size_t size = CountFromEnd(shape, k + 2);
        point[k] = Centre(static_cast<double>(rest % size), static_cast<double>(size));
        rest /= size;
      }
      for (size_t k = 0; k < axes; ++k) {
        const float* row = Input(launch, 0) + (rest * axes + k) * (axes + 1);
        const double start = std::inner_product(row, row + axes, point.begin(), double{row[axes]});
        const double slope = row[0] * step;
        for (int64_t i = 0; std::cmp_less(i, width); ++i) {
          y[i * axes + k] = static_cast<float>(start + slope * static_cast<double>(i));
        }
      }
    };
    general::ForEachRow(Device::From(launch.device()), ElementCount(shape, 0, axes),
                        width * axes * sizeof(float), write_line);
  }

 private:
  // From -1 to 1.
  double Centre(double pixel, double size) const {
    return op_.aligns_corners ? 2 * pixel / std::max(size - 1, 1.0) - 1
                              : (2 * pixel + 1) / size - 1;
  }

  ops::AffineGrid op_;
};

class RoiAlignKernel : public FloatKernel {
 public:
  RoiAlignKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({kImages})), op_(node) {}

  void Run(const Launch& launch) const {
    const gs_shape& x = launch.input(kX).shape;
    const gs_shape& shape = launch.output(0).shape;
    Require(ElementCount(x) > 0, "an image of ", x, " has nothing to sample");
    float* y = Output(launch, 0);
    const float* box = Input(launch, kRegions);
    for (const int64_t image : Elements<int64_t>(launch.input(kImages))) {
      Require(image >= 0 && image < x.sizes[0], "batch index ", image, " is outside ", x);
      const Bins rows = Divide(box[1], box[3], shape.sizes[2], x.sizes[2]);
      const Bins columns = Divide(box[0], box[2], shape.sizes[3], x.sizes[3]);
      const int64_t bins = shape.sizes[2] * shape.sizes[3];
      const Planes planes{Input(launch, kX) + image * ElementCount(x, 1), x.sizes[1], y, bins};
      for (int64_t bin = 0; bin < bins; ++bin) {
        PoolBin(planes, bin, rows, bin / shape.sizes[3], columns, bin % shape.sizes[3]);
      }
      y += planes.count * bins;
      box += 4;
    }
  }

 private:
  using enum ops::RoiAlign::Input;
  static constexpr float kMostSamples = 4096;

  struct Neighbour {
    int64_t pixel;
    float weight;
  };

  // One side of a region.
  struct Bins {
    std::array<Neighbour, 2> Around(int64_t bin, int64_t sample) const {
      const float at = start + static_cast<float>(bin) * size +
                       (static_cast<float>(sample) + 0.5F) * size / static_cast<float>(samples);
      if (!(at >= -1 && at <= static_cast<float>(pixels))) return {};
      const int64_t low = std::min(static_cast<int64_t>(std::max(at, 0.0F)), pixels - 1);
      const float share = low == pixels - 1 ? 0 : std::max(at, 0.0F) - static_cast<float>(low);
      return {{{low, 1 - share}, {std::min(low + 1, pixels - 1), share}}};
    }

    float start;
    float size;
    int64_t samples;
    int64_t pixels;
  };

  Bins Divide(float from, float to, int64_t bins, int64_t pixels) const {
    const float shift = op_.is_shifted ? 0.5F : 0;
    const float start = from * op_.scale - shift;
    const float length = to * op_.scale - shift - start;
    const float size =
        (op_.is_shifted ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
    const float samples = op_.samples > 0 ? static_cast<float>(op_.samples) : std::ceil(size);
    Require(samples <= kMostSamples, "a region from ", from, " to ", to, " needs more than ",
            static_cast<int>(kMostSamples), " samples across a bin");
    return {start, size, static_cast<int64_t>(std::max(samples, 0.0F)), pixels};
  }

  struct Planes {
    const float* x;
    int64_t count;
    float* y;
    int64_t bins;
  };

  // In all channels, which share the work of placing each sample.
  void PoolBin(Planes planes, int64_t bin, const Bins& rows, int64_t row, const Bins& columns,
               int64_t column) const {
    const int64_t count = rows.samples * columns.samples;
    const int64_t pixels = rows.pixels * columns.pixels;
    const bool takes_largest = op_.takes_largest && count > 0;
    const auto update = [&](const auto& next) {
      for (int64_t c = 0; c < planes.count; ++c) {
        float& total = planes.y[c * planes.bins + bin];
        total = next(total, planes.x + c * pixels);
      }
    };
    update([&](float, const float*) { return takes_largest ? -INFINITY : 0; });
    for (int64_t i = 0; i < count; ++i) {
      const auto v = rows.Around(row, i / columns.samples);
      const auto h = columns.Around(column, i % columns.samples);
      update([v, h, takes_largest, width = columns.pixels](float total, const float* plane) {
        const auto term = [&](size_t j, size_t k) {
          return v[j].weight * h[k].weight * plane[v[j].pixel * width + h[k].pixel];
        };
        // The standard compares the weighted corners, not their sums.
        if (takes_largest) return std::max({total, term(0, 0), term(0, 1), term(1, 0), term(1, 1)});
        return total + (term(0, 0) + term(0, 1) + term(1, 0) + term(1, 1));
      });
    }
    if (takes_largest || count == 0) return;
    update([&](float total, const float*) { return total / static_cast<float>(count); });
  }

  ops::RoiAlign op_;
};

class SuppressionKernel {
 public:
  explicit SuppressionKernel(Node node) : op_(node) {}

  void Run(const Launch& launch) const {
    std::memcpy(Data<int64_t>(launch.output(0)), op_.Select(launch).data(),
                ByteSize(launch.output(0)));
  }

 private:
  ops::NonMaxSuppression op_;
};

}  // namespace

void AddSamplingKernels(OperatorSet& set) {
  set.AddKernel<GridSampleKernel>("cpu", "", "GridSample");
  set.AddKernel<AffineGridKernel>("cpu", "", "AffineGrid");
  set.AddKernel<RoiAlignKernel>("cpu", "", "RoiAlign");
  set.AddKernel<SuppressionKernel>("cpu", "", "NonMaxSuppression");
}

}  // namespace gs::cpu
