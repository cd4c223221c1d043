// Kernels that turn floats into integers and back, with a scale for the tensor, for each index
// along an axis, or for each block of them.
#include <cmath>
#include <cstring>

#include "gearshift/ops/quantisation/conversions.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/quantisation/dynamic.hpp"

namespace gs::cpu {
namespace {

// Consecutive elements, with their scales and zero points.
struct ScaledRun {
  static constexpr size_t kMost = 512;

  size_t first;
  size_t count;
  bool is_uniform;  // Then only the first scale and zero point are set.
  std::array<float, kMost> scales;
  std::array<float, kMost> zeros;
};

// Finds the scale and zero point of each element of a launch.
class ScaleFinder {
 public:
  ScaleFinder(const Launch& launch, const Quantisation& form, const gs_shape& shape)
      : scales_{Data<const void>(launch.input(form.scale)), launch.input(form.scale).type},
        block_(static_cast<size_t>(form.block)),
        inner_(ElementCount(shape)),
        fixed_zero_(form.packs_rows ? static_cast<float>(1 << (form.bits - 1)) : 0) {
    if (launch.HasInput(form.zero)) {
      const gs_tensor& zeros = launch.input(form.zero);
      zeros_ = {Data<const void>(zeros), form.bits == 4 ? kUint4 : zeros.type};
    }
    if (ElementCount(launch.input(form.scale).shape) == 1) {
      block_ = 0;
      return;
    }
    const size_t axis = ResolveAxis(form.axis, shape.rank);
    length_ = static_cast<size_t>(shape.sizes[axis]);
    inner_ = ElementCount(shape, axis + 1);
    if (block_ == 0) return;
    scales_.row_stride = DivideUp(length_, block_) * inner_;
    zeros_.row_stride = RoundUp(scales_.row_stride, form.bits == 4 ? 2 : 1);
  }

  template <typename Visit>
  void ForEachRun(size_t begin, size_t end, const Visit& visit) const {
    ScaledRun run;
    for (run.first = begin; run.first < end; run.first += run.count) {
      Fill(run, end);
      visit(run);
    }
  }

 private:
  void Fill(ScaledRun& run, size_t end) const {
    const size_t inner = run.first % inner_;
    const size_t index = run.first / inner_ % length_;
    size_t left = inner_ - inner;
    if (inner_ == 1)
      left = std::min(length_ - index, block_ > 0 ? block_ - index % block_ : length_);
    run.count = std::min({left, end - run.first, ScaledRun::kMost});
    run.is_uniform = (inner_ == 1) == (block_ > 0);
    const auto read = [&](StoredMatrix from, float* to) {
      from.first = block_ > 0 ? index / block_ * inner_ + inner : index;
      from.column_stride = 1;
      ReadRow(from, run.first / inner_ / length_, run.is_uniform ? 1 : run.count, to);
    };
    read(scales_, run.scales.data());
    if (zeros_.data != nullptr) return read(zeros_, run.zeros.data());
    std::fill_n(run.zeros.begin(), run.is_uniform ? 1 : run.count, fixed_zero_);
  }

  StoredMatrix scales_;
  StoredMatrix zeros_{};
  size_t block_;
  size_t length_ = 1;  // Of the axis.
  size_t inner_;
  float fixed_zero_;
};

// Checks each index, and gives the place along an axis of that size.
class GatheredPlaces {
 public:
  GatheredPlaces(const gs_tensor& indices, int64_t size) : indices_(indices), size_(size) {
    for (size_t i = 0, count = ElementCount(indices.shape); i < count; ++i) {
      if (At(i) >= -size && At(i) < size) continue;
      Fail(GS_OUT_OF_RANGE, "index ", At(i), " is out of range: the axis has size ", size);
    }
  }

  size_t operator[](size_t i) const { return static_cast<size_t>(At(i) + (At(i) < 0 ? size_ : 0)); }

 private:
  int64_t At(size_t i) const {
    return indices_.type == GS_INT64 ? Data<const int64_t>(indices_)[i]
                                     : Data<const int32_t>(indices_)[i];
  }

  gs_tensor indices_;
  int64_t size_;
};

class DequantizeKernel {
 public:
  explicit DequantizeKernel(Node node) : form_(node) {
    RequireSupport(node.output(0).type == GS_FLOAT32, "the cpu kernel gives float32, not ",
                   TypeName(node.output(0).type));
  }

  // A table stays in the model's file, and rows that nobody asks for are never read.
  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input != form_.indices) form.flags = GS_WEIGHT_ANY_ALIGNMENT;
  }

  void Run(const Launch& launch) const {
    Device& device = Device::From(launch.device());
    const gs_tensor x = form_.Elements(launch);
    const std::span y = Elements<float>(launch.output(0));
    if (!launch.HasInput(form_.indices)) {
      const ScaleFinder finder(launch, form_, x.shape);
      return device.ParallelRanges(y.size(), kConversionsPerThread, [&](size_t begin, size_t end) {
        Convert(x, finder, {begin, end}, &y[begin]);
      });
    }
    const size_t axis = ResolveAxis(form_.gather_axis, x.shape.rank);
    const GatheredPlaces places(launch.input(form_.indices), x.shape.sizes[axis]);
    const ScaleFinder finder(launch, form_, x.shape);
    const size_t lookups = ElementCount(launch.input(form_.indices).shape);
    const size_t size = ElementCount(x.shape, axis + 1);
    const size_t table_size = ElementCount(x.shape, axis);
    const size_t grain = DivideUp(kConversionsPerThread, size);
    device.ParallelRanges(y.size() / size, grain, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        const size_t first = row / lookups * table_size + places[row % lookups] * size;
        Convert(x, finder, {first, first + size}, &y[row * size]);
      }
    });
  }

 private:
  static void Convert(const gs_tensor& x, const ScaleFinder& finder, Interval range, float* to) {
    finder.ForEachRun(range.begin, range.end, [&](const ScaledRun& run) {
      float* y = to + (run.first - range.begin);
      ReadRow({Data<const void>(x), x.type, run.first, 0, 1}, 0, run.count, y);
      if (run.is_uniform) {
        for (size_t i = 0; i < run.count; ++i) y[i] = (y[i] - run.zeros[0]) * run.scales[0];
      } else {
        for (size_t i = 0; i < run.count; ++i) y[i] = (y[i] - run.zeros[i]) * run.scales[i];
      }
    });
  }

  Quantisation form_;
};

class QuantizeKernel : public FloatKernel {
 public:
  QuantizeKernel(Node node, gs_device* device) : FloatKernel(device), form_(node) {
    RequireFloat(node, 0);
    RequireFloat(node, form_.scale);
  }

  void Run(const Launch& launch) const {
    const gs_tensor& y = launch.output(0);
    const ScaleFinder finder(launch, form_, y.shape);
    const auto convert = [&](const ScaledRun& run) {
      Convert(run, Input(launch, 0) + run.first, y.type,
              Data<uint8_t>(y) + run.first * ElementBytes(y.type));
    };
    Device::From(launch.device())
        .ParallelRanges(ElementCount(y.shape), kConversionsPerThread,
                        [&](size_t begin, size_t end) { finder.ForEachRun(begin, end, convert); });
  }

 private:
  void Convert(const ScaledRun& run, const float* x, gs_type type, uint8_t* to) const {
    const size_t bytes = ElementBytes(type);
    const Rounding rounding = RoundingTo(type, run.scales[0], run.zeros[0]);
    if (run.is_uniform && bytes == 1) {
      return IntegerRoutinesFor(instruction_set()).round_to_bytes({x, run.count}, rounding, to);
    }
    for (size_t i = 0; i < run.count; ++i) {
      const size_t own = run.is_uniform ? 0 : i;
      const float value = std::nearbyint(x[i] / run.scales[own]) + run.zeros[own];
      const auto code =
          static_cast<int32_t>(std::fmin(std::fmax(value, rounding.lowest), rounding.highest));
      std::memcpy(to + i * bytes, &code, bytes);
    }
  }

  Quantisation form_;
};

class DynamicQuantizeKernel : public FloatKernel {
 public:
  using FloatKernel::FloatKernel;

  static void Run(const Launch& launch) {
    using enum ops::DynamicQuantizeLinear::Output;
    const Rounding rounding =
        QuantiseDynamically(Device::From(launch.device()), Elements<const float>(launch.input(0)),
                            Data<uint8_t>(launch.output(0)));
    if (launch.HasOutput(kScale)) *Output(launch, kScale) = rounding.scale;
    if (launch.HasOutput(kZero))
      *Data<uint8_t>(launch.output(kZero)) = static_cast<uint8_t>(rounding.zero);
  }
};

}  // namespace

void AddConversionKernels(OperatorSet& set) {
  set.AddKernel<QuantizeKernel>("cpu", "", "QuantizeLinear");
  set.AddKernel<DynamicQuantizeKernel>("cpu", "", "DynamicQuantizeLinear");
  set.AddKernel<DequantizeKernel>("cpu", "", "DequantizeLinear");
  set.AddKernel<DequantizeKernel>("cpu", "gearshift", "Dequantize");
  set.AddKernel<DequantizeKernel>("cpu", "com.microsoft", "GatherBlockQuantized");
}

}  // namespace gs::cpu
