// Kernels that turn floats into codes and back, with a scale for the tensor, for each index
// along an axis, or for each block of them.
#include "gearshift/ops/quantisation/conversions.hpp"
#include "kernels/elements.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/quantisation/code_loops.hpp"
#include "kernels/quantisation/dynamic.hpp"
#include "kernels/quantisation/small_values.hpp"

namespace gs::cpu {
namespace {

// The elements of an input. Those of a small type have a byte each, unless they are packed in
// uint8.
struct StoredInput : StoredMatrix {
  StoredInput() = default;
  StoredInput(const gs_tensor& input, gs_type elements)
      : StoredMatrix{Data<const void>(input), elements, 0, 0, 1},
        is_small(IsSmallType(input.type)) {}

  void Read(size_t row, size_t column, size_t count, float* to) const {
    if (!is_small) return ReadRow({data, type, column, row_stride, 1}, row, count, to);
    const auto* codes = static_cast<const uint8_t*>(data) + IndexOf(row, column);
    const ByteValues& values = ValuesOfSmallType(type);
    for (size_t i = 0; i < count; ++i) to[i] = values[codes[i]];
  }

  bool is_small = false;
};

// Consecutive elements, with their scales and zero points.
struct ScaledRun {
  static constexpr size_t kMost = 512;  // Unless it is uniform.

  RunScaling scaling() const { return {scales.data(), zeros.data(), is_uniform}; }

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
      : scales_(launch.input(form.scale), launch.input(form.scale).type),
        block_(static_cast<size_t>(form.block)),
        inner_(ElementCount(shape)),
        fixed_zero_(form.packs_rows ? static_cast<float>(1 << (form.bits - 1)) : 0) {
    if (launch.HasInput(form.zero)) {
      const gs_tensor& zeros = launch.input(form.zero);
      zeros_ = {zeros, form.packs_rows ? form.Elements(launch).type : zeros.type};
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
    zeros_.row_stride = RoundUp(scales_.row_stride, static_cast<size_t>(form.per_byte()));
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
    run.is_uniform = (inner_ == 1) == (block_ > 0);
    run.count = std::min({left, end - run.first, run.is_uniform ? left : ScaledRun::kMost});
    const auto read = [&](const StoredInput& from, float* to) {
      from.Read(run.first / inner_ / length_, block_ > 0 ? index / block_ * inner_ + inner : index,
                run.is_uniform ? 1 : run.count, to);
    };
    read(scales_, run.scales.data());
    if (zeros_.data != nullptr) return read(zeros_, run.zeros.data());
    std::fill_n(run.zeros.begin(), run.is_uniform ? 1 : run.count, fixed_zero_);
  }

  StoredInput scales_;
  StoredInput zeros_{};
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

class DequantizeKernel : public FloatKernel {
 public:
  // A node whose 16 bits only follow from its scale is better widened, with its neighbours.
  DequantizeKernel(Node node, gs_device* device) : FloatKernel(device), form_(node) {
    RequireSupport(node.output(0).type == GS_FLOAT32 || IsHalf(ops::Dequantize(node).type),
                   "the cpu kernel gives float32, not ", TypeName(node.output(0).type));
  }

  // A table stays in the model's file, and rows that nobody asks for are never read.
  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input != form_.indices) form.flags = GS_WEIGHT_ANY_ALIGNMENT;
  }

  void Run(const Launch& launch) const {
    Device& device = Device::From(launch.device());
    const gs_tensor x = form_.Elements(launch);
    const StoredInput codes(launch.input(0), x.type);
    const gs_tensor& y = launch.output(0);
    if (!launch.HasInput(form_.indices)) {
      const ScaleFinder finder(launch, form_, x.shape);
      return device.ParallelRanges(
          ElementCount(y.shape), kConversionsPerThread,
          [&](size_t begin, size_t end) { Write(codes, finder, {begin, end}, y, begin); });
    }
    const size_t axis = ResolveAxis(form_.gather_axis, x.shape.rank);
    const GatheredPlaces places(launch.input(form_.indices), x.shape.sizes[axis]);
    const ScaleFinder finder(launch, form_, x.shape);
    const size_t lookups = ElementCount(launch.input(form_.indices).shape);
    const size_t size = ElementCount(x.shape, axis + 1);
    const size_t table_size = ElementCount(x.shape, axis);
    const size_t grain = DivideUp(kConversionsPerThread, size);
    device.ParallelRanges(ElementCount(y.shape) / size, grain, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        const size_t first = row / lookups * table_size + places[row % lookups] * size;
        Write(codes, finder, {first, first + size}, y, row * size);
      }
    });
  }

 private:
  void Write(const StoredInput& codes, const ScaleFinder& finder, Interval range,
             const gs_tensor& y, size_t place) const {
    if (y.type == GS_FLOAT32) return Convert(codes, finder, range, Data<float>(y) + place);
    std::array<float, ScaledRun::kMost> floats;
    for (size_t done = 0; done < range.size(); done += floats.size()) {
      const Interval part{range.begin + done,
                          std::min(range.begin + done + floats.size(), range.end)};
      Convert(codes, finder, part, floats.data());
      general::ConvertElements(GS_FLOAT32, floats.data(), y.type, Data<uint16_t>(y) + place + done,
                               part.size());
    }
  }

  void Convert(const StoredInput& codes, const ScaleFinder& finder, Interval range,
               float* to) const {
    const auto dequantise = CodeLoopsFor(instruction_set()).dequantise;
    finder.ForEachRun(range.begin, range.end, [&](const ScaledRun& run) {
      const std::span y(to + (run.first - range.begin), run.count);
      if (IsSmallType(codes.type)) {
        codes.Read(0, run.first, run.count, y.data());
        dequantise(y.data(), GS_FLOAT32, run.scaling(), y);
      } else {
        dequantise(static_cast<const std::byte*>(codes.data) + run.first * ElementBytes(codes.type),
                   codes.type, run.scaling(), y);
      }
    });
  }

  Quantisation form_;
};

class QuantizeKernel : public FloatKernel {
 public:
  QuantizeKernel(Node node, gs_device* device) : FloatKernel(device), op_(node) {
    RequireFloat(node, 0);
    if (node.input(op_.form.scale).type != GS_FLOAT8E8M0) RequireFloat(node, op_.form.scale);
  }

  void Run(const Launch& launch) const {
    const gs_tensor& y = launch.output(0);
    const ScaleFinder finder(launch, op_.form, y.shape);
    const CodeLoops& loops = CodeLoopsFor(instruction_set());
    const auto convert = [&](const ScaledRun& run) {
      const std::span x(Input(launch, 0) + run.first, run.count);
      uint8_t* codes = Data<uint8_t>(y) + run.first * ElementBytes(y.type);
      if (!Contains(ops::kSmallFloats, y.type))
        return loops.quantise(x, run.scaling(), y.type, codes);
      loops.quantise_to_floats(x, run.scaling(), y.type, op_.saturates, codes);
    };
    Device::From(launch.device())
        .ParallelRanges(ElementCount(y.shape), kConversionsPerThread,
                        [&](size_t begin, size_t end) { finder.ForEachRun(begin, end, convert); });
  }

 private:
  ops::QuantizeLinear op_;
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
