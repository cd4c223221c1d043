// DFT and STFT. Both gather a few lines of their signal, transform them together, and scatter them.
#include "gearshift/ops/signal/fourier.hpp"

#include <bit>

#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/scalar.hpp"
#include "kernels/signal/fft.hpp"

namespace gs::cpu {
namespace {

// Where a tensor keeps its lines. Strides count elements.
struct SignalLines {
  size_t Start(size_t line) const {
    return line / inner_lines * outer_stride + line % inner_lines * inner_stride;
  }

  size_t points;
  bool is_complex;
  size_t point_stride;
  size_t inner_lines;
  size_t inner_stride;
  size_t outer_stride;
};

SignalLines LinesAlong(const gs_shape& shape, size_t axis) {
  const size_t parts = CountFromEnd(shape, 1);
  return {.points = static_cast<size_t>(shape.sizes[axis]),
          .is_complex = parts == 2,
          .point_stride = ElementCount(shape, axis + 1),
          .inner_lines = ElementCount(shape, axis + 1, shape.rank - 1),
          .inner_stride = parts,
          .outer_stride = ElementCount(shape, axis)};
}

// Plain data.
class LineTransforms {
 public:
  LineTransforms(const Launch& launch, const SignalLines& from, size_t output_axis, size_t length,
                 bool inverse)
      : fft_(Device::From(launch.device()).instruction_set(), length),
        from_(from),
        to_(LinesAlong(launch.output(0).shape, output_axis)),
        lines_(ElementCount(launch.output(0).shape, 0, output_axis) * to_.inner_lines),
        inverse_(inverse) {
    const Device& device = Device::From(launch.device());
    constexpr size_t kWidestVector = 8;
    const bool fits =
        fft_.ScratchCount(kWidestVector) * sizeof(double) <= device.caches().level2_bytes;
    together_ = fits ? std::min(lines_, kWidestVector) : 1;
    threads_ = lines_ > together_ && lines_ * length >= kPointsToShare ? device.thread_count : 1;
  }

  size_t workspace_bytes() const { return ScratchOffset(threads_) * sizeof(double); }

  // The window is optional.
  void Run(const Launch& launch, const void* window) const {
    auto* tables = static_cast<double*>(gs_memory_address(launch.workspace()));
    fft_.WriteTables(tables, tables + ScratchOffset(0));
    const auto transform = [&](size_t group, size_t thread) {
      const Interval lines{group * together_, std::min((group + 1) * together_, lines_)};
      double* scratch = tables + ScratchOffset(thread);
      general::WithType(general::Reals{}, launch.input(0).type, [&]<typename T>(T) {
        Gather(Data<const T>(launch.input(0)), static_cast<const T*>(window), lines,
               fft_.InputIn(scratch, lines.size()));
        Scatter(fft_.Transform(tables, scratch, lines.size()), lines, Data<T>(launch.output(0)));
      });
    };
    Device::From(launch.device())
        .ParallelForIf(threads_ > 1, DivideUp(lines_, together_), transform);
  }

 private:
  static constexpr size_t kPointsToShare = 1 << 12;

  size_t ScratchOffset(size_t thread) const {
    return RoundUp(fft_.TableCount(), kCacheLineBytes / sizeof(double)) +
           thread * fft_.ScratchCount(together_);
  }

  // The inverse transform is the conjugate's, conjugated again.
  template <typename T>
  void Gather(const T* x, const T* window, Interval lines, SplitComplex to) const {
    const size_t length = fft_.length();
    const bool is_half = !to_.is_complex;  // Of a real signal's spectrum, which is symmetric.
    const size_t points = std::min(from_.points, is_half ? length / 2 + 1 : length);
    const size_t stride = lines.size();
    std::fill(to.real + points * stride, to.real + length * stride, 0);
    std::fill_n(to.imaginary, length * stride, 0);
    for (size_t line = 0; line < stride; ++line) {
      const T* point = x + from_.Start(lines.begin + line);
      for (size_t i = 0; i < points; ++i, point += from_.point_stride) {
        const double weight = window != nullptr ? window[i] : 1;
        to.real[i * stride + line] = point[0] * weight;
        if (from_.is_complex)
          to.imaginary[i * stride + line] = point[1] * (inverse_ ? -weight : weight);
      }
      for (size_t i = 1; is_half && i < points && 2 * i < length; ++i) {
        to.Set((length - i) * stride + line, std::conj(to[i * stride + line]));
      }
    }
  }

  template <typename T>
  void Scatter(SplitComplex spectra, Interval lines, T* y) const {
    const size_t length = fft_.length();
    const size_t stride = lines.size();
    const double scale = inverse_ ? 1 / static_cast<double>(length) : 1;
    const double imaginary_scale = inverse_ ? -scale : scale;
    if (!from_.is_complex) {  // Rounding must not decide the sign of a phase of pi.
      // torch's export of atan2 takes a negative sum with no imaginary part for -pi, and torch for
      // pi. So does ONNX Runtime at Kokoro's length, where its rounding leaves a trace of one.
      const double trace = std::has_single_bit(length) || inverse_ ? 0 : 0x1p-60;
      for (size_t line = 0; line < stride; ++line) {
        spectra.imaginary[line] = spectra.real[line] < 0 ? -spectra.real[line] * trace : 0;
      }
      if (length % 2 == 0) std::fill_n(spectra.imaginary + length / 2 * stride, stride, 0);
    }
    for (size_t line = 0; line < stride; ++line) {
      T* point = y + to_.Start(lines.begin + line);
      for (size_t i = 0; i < to_.points; ++i, point += to_.point_stride) {
        point[0] = static_cast<T>(spectra.real[i * stride + line] * scale);
        if (to_.is_complex)
          point[1] = static_cast<T>(spectra.imaginary[i * stride + line] * imaginary_scale);
      }
    }
  }

  Fft fft_;
  SignalLines from_;
  SignalLines to_;
  size_t lines_;
  bool inverse_;
  size_t together_;
  size_t threads_;
};

struct DftKernel {
  explicit DftKernel(Node node) : op(node) { RequireKernelType(general::Reals{}, node); }

  LineTransforms Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t axis = op.Axis(launch);
    const LineTransforms plan(launch, LinesAlong(launch.input(0).shape, axis), axis,
                              static_cast<size_t>(op.Length(launch)), op.inverse);
    workspace_bytes = plan.workspace_bytes();
    return plan;
  }

  static void Run(const Launch& launch, const LineTransforms& plan) { plan.Run(launch, nullptr); }

  ops::Dft op;
};

struct StftKernel {
  using enum ops::Stft::Input;

  explicit StftKernel(Node node) { RequireKernelType(general::Reals{}, node); }

  LineTransforms Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& signal = launch.input(kSignal).shape;
    const size_t parts = ElementCount(signal, 2);
    const auto step = static_cast<size_t>(ops::SizeInput(launch, kStep, "frame_step"));
    const SignalLines frames{.points = static_cast<size_t>(ops::Stft::Length(launch)),
                             .is_complex = parts == 2,
                             .point_stride = parts,
                             .inner_lines = CountFromEnd(launch.output(0).shape, 3),
                             .inner_stride = step * parts,
                             .outer_stride = ElementCount(signal, 1)};
    const LineTransforms plan(launch, frames, 2, frames.points, /*inverse=*/false);
    workspace_bytes = plan.workspace_bytes();
    return plan;
  }

  static void Run(const Launch& launch, const LineTransforms& plan) {
    plan.Run(launch, launch.HasInput(kWindow) ? Data<void>(launch.input(kWindow)) : nullptr);
  }
};

}  // namespace

void AddFourierKernels(OperatorSet& set) {
  set.AddKernel<DftKernel>("cpu", "", "DFT");
  set.AddKernel<StftKernel>("cpu", "", "STFT");
}

}  // namespace gs::cpu
