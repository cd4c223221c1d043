// The cosine windows and MelWeightMatrix, which are worked out in float64.
#include "gearshift/ops/signal/filters.hpp"

#include <numbers>

#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

namespace gs::cpu::general {
namespace {

class CosineWindowKernel {
 public:
  explicit CosineWindowKernel(Node node) : periodic_(ops::CosineWindow(node).periodic) {
    if (node.op() == "HammingWindow") terms_ = {25.0 / 46, 21.0 / 46};
    if (node.op() == "BlackmanWindow") terms_ = {0.42, 0.5, 0.08};
  }

  // The plan is the size.
  size_t Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t size = ElementCount(launch.output(0).shape);
    workspace_bytes = size * sizeof(double);
    return size;
  }

  void Run(const Launch& launch, size_t size) const {
    auto* window = static_cast<double*>(gs_memory_address(launch.workspace()));
    const size_t period = periodic_ ? size : size - 1;
    for (size_t i = 0; 2 * i <= period; ++i) {
      const double cosine =
          std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(period));
      window[i] = terms_[0] - terms_[1] * cosine + terms_[2] * (2 * cosine * cosine - 1);
      if (period - i < size) window[period - i] = window[i];
    }
    ConvertElements(GS_FLOAT64, window, launch.output(0).type, Data<void>(launch.output(0)), size);
  }

 private:
  bool periodic_;
  std::array<double, 3> terms_{0.5, 0.5};
};

// The bins at which MelWeightMatrix's triangles start, peak and end.
class MelCorners {
 public:
  explicit MelCorners(const Launch& launch) {
    using enum ops::MelWeightMatrix::Input;
    const auto scalar = [&](size_t input) { return FirstAsDouble(launch.input(input)); };
    bins_per_hertz_ = (scalar(kLength) + 1) / scalar(kSampleRate);
    const auto bins = static_cast<double>(launch.output(0).shape.sizes[0]);
    const double lowest = scalar(kLowestHertz);
    const double highest = scalar(kHighestHertz);
    Require(lowest >= 0 && lowest <= highest && highest * bins_per_hertz_ < bins + 1, "the edges, ",
            lowest, " and ", highest, " Hz, must rise and lie between 0 and half the sample rate");
    first_ = std::log1p(lowest / kKneeHertz);
    step_ = (std::log1p(highest / kKneeHertz) - first_) / (scalar(kBands) + 2);
    last_bin_ = bins - 1;
  }

  size_t operator[](size_t corner) const {
    const double hertz = kKneeHertz * std::expm1(first_ + static_cast<double>(corner) * step_);
    return static_cast<size_t>(std::min(hertz * bins_per_hertz_, last_bin_));
  }

 private:
  static constexpr double kKneeHertz = 700;

  double bins_per_hertz_;
  double first_;
  double step_;
  double last_bin_;
};

struct MelKernel {
  static void Run(const Launch& launch) {
    const gs_tensor& y = launch.output(0);
    const auto bands = static_cast<size_t>(y.shape.sizes[1]);
    const MelCorners corners(launch);
    std::memset(Data<void>(y), 0, ByteSize(y));
    for (size_t band = 0; band < bands; ++band) {
      const auto write = [&](size_t bin, size_t height, size_t full_height) {
        const double weight = static_cast<double>(height) / static_cast<double>(full_height);
        ConvertElements(GS_FLOAT64, &weight, y.type,
                        Data<std::byte>(y) + (bin * bands + band) * ElementBytes(y.type), 1);
      };
      const size_t start = corners[band];
      const size_t peak = corners[band + 1];
      const size_t end = corners[band + 2];
      for (size_t bin = start; bin < peak; ++bin) write(bin, bin - start, peak - start);
      write(peak, 1, 1);
      for (size_t bin = peak + 1; bin < end; ++bin) write(bin, end - bin, end - peak);
    }
  }
};

}  // namespace

void AddFilterKernels(OperatorSet& set) {
  for (const char* op : {"HannWindow", "HammingWindow", "BlackmanWindow"}) {
    set.AddKernel<CosineWindowKernel>("cpu", "", op);
  }
  set.AddKernel<MelKernel>("cpu", "", "MelWeightMatrix");
}

}  // namespace gs::cpu::general
