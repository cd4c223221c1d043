// Resize and Upsample, one axis at a time.
#include <cstring>
#include <utility>

#include "gearshift/ops/sampling/resize.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/sampling/interpolation.hpp"
#include "kernels/sampling/resampling.hpp"

namespace gs::cpu {
namespace {

using ops::ResizedAxis;

class ResizeKernel {
 public:
  // Turns [outer, axis.from, inner] into [outer, axis.to, inner].
  struct Pass {
    ResizedAxis axis;
    size_t outer;
    size_t inner;
    size_t taps;  // Pixels that a place may take from.
  };

  struct Plan {
    std::array<Pass, GS_MAX_RANK> passes;
    size_t pass_count;
    size_t spare_bytes;  // Of each of two buffers between the passes.
    size_t table_bytes;  // Of the taps of a pass, which come first in the workspace.
  };

  explicit ResizeKernel(Node node) : op_(node), filter_{op_.interpolation, op_.cubic_a} {
    const bool only_moves =
        filter_.kind == Interpolation::kNearest && op_.mapping != Mapping::kCrop;
    RequireSupport(only_moves || node.input(0).type == GS_FLOAT32,
                   "the cpu kernel interpolates float32, and not ", TypeName(node.input(0).type));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const ops::ResizedAxes axes = op_.Axes(launch);
    gs_shape shape = launch.input(0).shape;
    Plan plan{};
    // As in torch and ONNX Runtime, scales that change no size change nothing.
    if (op_.mapping != Mapping::kCrop && shape == launch.output(0).shape) return plan;
    // Shrinking comes first, so that nothing in between is larger than both ends. The last
    // axis is the slowest, and so is taken while the tensor is smallest.
    for (const bool grows : {false, true}) {
      for (size_t step = 0; step < shape.rank; ++step) {
        const size_t i = grows ? shape.rank - 1 - step : step;
        const ResizedAxis& axis = axes[i];
        if ((axis.to > axis.from) != grows || KeepsAsItIs(axis)) continue;
        if (plan.pass_count > 0) {
          plan.spare_bytes = std::max(plan.spare_bytes, ByteSize(launch.input(0).type, shape));
        }
        plan.passes[plan.pass_count++] = {axis, ElementCount(shape, 0, i),
                                          ElementCount(shape, i + 1), TapsAlong(axis)};
        plan.table_bytes =
            std::max(plan.table_bytes, ResampledAxis::TableBytes(axis.to, TapsAlong(axis)));
        shape.sizes[i] = axis.to;
      }
    }
    workspace_bytes = plan.table_bytes + 2 * plan.spare_bytes;
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const std::byte* from = Data<std::byte>(launch.input(0));
    auto* y = Data<std::byte>(launch.output(0));
    if (plan.pass_count == 0) std::memcpy(y, from, ByteSize(launch.output(0)));
    auto* table = static_cast<std::byte*>(gs_memory_address(launch.workspace()));
    std::byte* spare = table + plan.table_bytes;
    for (size_t i = 0; i < plan.pass_count; ++i) {
      const Pass& pass = plan.passes[i];
      std::byte* to = i + 1 == plan.pass_count ? y : spare + i % 2 * plan.spare_bytes;
      const ResampledAxis resampled = Tabulate(pass, table);
      Device& device = Device::From(launch.device());
      if (filter_.kind == Interpolation::kNearest) {
        resampled.Pick(device, launch.input(0).type, from, to);
      } else {
        resampled.Blend(device, reinterpret_cast<const float*>(from), reinterpret_cast<float*>(to));
      }
      if (op_.mapping == Mapping::kCrop) FillOutside(pass, reinterpret_cast<float*>(to));
      from = to;
    }
  }

 private:
  using Mapping = ops::Resize::Mapping;
  using Rounding = ops::Resize::Rounding;

  static bool KeepsAsItIs(const ResizedAxis& axis) {
    return axis.scale == 1 && axis.start == 0 && axis.stop == 1;
  }

  float Source(const ResizedAxis& axis, float place) const {
    const auto last = static_cast<float>(axis.from - 1);
    // The corners stay the corners, also where the scale asks for a size that is not whole.
    const auto last_place = static_cast<float>(axis.to - 1);
    const float centred = (place + 0.5F) / axis.scale - 0.5F;
    switch (op_.mapping) {
      case Mapping::kHalfPixel: break;
      case Mapping::kSymmetric:
        return centred + (last + 1) / 2 * (1 - static_cast<float>(axis.to) / axis.length);
      case Mapping::kPytorch: return axis.to > 1 ? centred : 0;
      case Mapping::kCorners: return axis.to > 1 ? place * last / last_place : 0;
      case Mapping::kAsymmetric: return place / axis.scale;
      case Mapping::kHalfPixelForNearest: return (place + 0.5F) / axis.scale;
      case Mapping::kCrop:
        if (axis.to == 1) return (axis.start + axis.stop) * last / 2;
        return axis.start * last + place * (axis.stop - axis.start) * last / last_place;
    }
    return centred;
  }

  float Round(const ResizedAxis& axis, float source) const {
    if (op_.is_early) return axis.scale < 1 ? std::ceil(source) : std::floor(source);
    switch (op_.rounding) {
      case Rounding::kHalfDown: return std::ceil(source - 0.5F);
      case Rounding::kHalfUp: return std::floor(source + 0.5F);
      case Rounding::kDown: return std::floor(source);
      default: return std::ceil(source);
    }
  }

  static size_t Clamped(const ResizedAxis& axis, int64_t pixel) {
    return static_cast<size_t>(std::clamp<int64_t>(pixel, 0, axis.from - 1));
  }

  float Squeeze(const ResizedAxis& axis) const {
    return op_.antialiases ? std::min(axis.scale, 1.0F) : 1;
  }

  size_t TapsAlong(const ResizedAxis& axis) const {
    if (filter_.kind == Interpolation::kNearest) return 1;
    const float reach =
        std::ceil(2 * filter_.radius() / Squeeze(axis)) + (Squeeze(axis) < 1 ? 1.0F : 0.0F);
    return static_cast<size_t>(std::min(reach, static_cast<float>(axis.from)));
  }

  bool IsOutside(const ResizedAxis& axis, float source) const {
    const bool is_inside = source >= 0 && source <= static_cast<float>(axis.from - 1);
    return op_.mapping == Mapping::kCrop && !is_inside;
  }

  ResampledAxis Tabulate(const Pass& pass, std::byte* table) const {
    const ResizedAxis& axis = pass.axis;
    ResampledAxis resampled(pass.outer, axis.from, axis.to, pass.inner, pass.taps, table);
    for (size_t place = 0; std::cmp_less(place, axis.to); ++place) {
      const float source = Source(axis, static_cast<float>(place));
      if (IsOutside(axis, source)) continue;
      if (filter_.kind == Interpolation::kNearest) {
        resampled.Add(place, Clamped(axis, static_cast<int64_t>(Round(axis, source))), 1);
      } else {
        ForEachWeight(axis, source,
                      [&](size_t pixel, float weight) { resampled.Add(place, pixel, weight); });
      }
    }
    return resampled;
  }

  void FillOutside(const Pass& pass, float* y) const {
    const auto places = static_cast<size_t>(pass.axis.to);
    for (size_t place = 0; place < places; ++place) {
      if (!IsOutside(pass.axis, Source(pass.axis, static_cast<float>(place)))) continue;
      for (size_t line = 0; line < pass.outer; ++line) {
        std::fill_n(y + (line * places + place) * pass.inner, pass.inner, op_.outside);
      }
    }
  }

  // Calls visit(pixel, weight), with weights that sum to one.
  template <typename Visit>
  void ForEachWeight(const ResizedAxis& axis, float source, const Visit& visit) const {
    const float squeeze = Squeeze(axis);
    auto first = static_cast<int64_t>(std::ceil(source - filter_.radius() / squeeze));
    auto last = static_cast<int64_t>(std::floor(source + filter_.radius() / squeeze));
    if (op_.excludes_outside) {
      first = std::max<int64_t>(first, 0);
      last = std::min(last, axis.from - 1);
    }
    const auto weight = [&](int64_t pixel) {
      return filter_.Weight((static_cast<float>(pixel) - source) * squeeze);
    };
    float total = 0;
    for (int64_t pixel = first; pixel <= last; ++pixel) total += weight(pixel);
    for (int64_t pixel = first; pixel <= last; ++pixel) {
      if (weight(pixel) != 0) visit(Clamped(axis, pixel), weight(pixel) / total);
    }
  }

  ops::Resize op_;
  InterpolationFilter filter_;
};

}  // namespace

void AddResizeKernels(OperatorSet& set) {
  for (const char* op : {"Resize", "Upsample"}) set.AddKernel<ResizeKernel>("cpu", "", op);
}

}  // namespace gs::cpu
