// The rarer operators with a window, as plain loops: those on integers, and those that undo one.
#include <cmath>

#include "gearshift/ops/windows/conv.hpp"
#include "gearshift/ops/windows/unpool.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/scalar.hpp"
#include "kernels/windows/taps.hpp"

namespace gs::cpu {
namespace {

class ConvTransposeKernel : public FloatKernel {
 public:
  ConvTransposeKernel(Node node, gs_device* device) : FloatKernel(node, device), op_(node) {}

  void Run(const Launch& launch) const {
    const gs_shape& x = launch.input(kX).shape;
    const gs_shape& w = launch.input(kWeights).shape;
    const Window window = op_.window.Under(SubShape(x, 2, x.rank), SubShape(w, 2, w.rank));
    Device::From(launch.device())
        .ParallelFor(ElementCount(launch.output(0).shape, 0, 2),
                     [&](size_t plane, size_t /*thread*/) { RunPlane(launch, window, plane); });
  }

 private:
  using enum ops::ConvTranspose::Input;

  void RunPlane(const Launch& launch, const Window& window, size_t plane) const {
    const gs_shape& w = launch.input(kWeights).shape;
    const size_t inputs = ElementCount(w, 0, 1) / static_cast<size_t>(op_.groups);
    const size_t outputs = ElementCount(w, 1, 2);
    const size_t channel = plane % (outputs * static_cast<size_t>(op_.groups));
    const size_t places = window.place_count();
    const size_t taps = window.tap_count();
    float* y = Output(launch, 0) + plane * window.pixel_count();
    std::fill_n(y, window.pixel_count(),
                launch.HasInput(kBias) ? Input(launch, kBias)[channel] : 0);
    if (places == 0 || inputs == 0) return;
    const float* x = Input(launch, kX) + plane / outputs * inputs * places;
    const float* weights =
        Input(launch, kWeights) + (channel / outputs * inputs * outputs + channel % outputs) * taps;
    WindowCursor cursor(window, 0);
    for (size_t place = 0; place < places; ++place, cursor.Advance()) {
      cursor.ForEachTap([&](size_t tap, size_t pixel) {
        float sum = 0;
        for (size_t c = 0; c < inputs; ++c) {
          sum += x[c * places + place] * weights[c * outputs * taps + tap];
        }
        y[pixel] += sum;
      });
    }
  }

  ops::ConvTranspose op_;
};

// ConvInteger, and QLinearConv, which rounds the same sums to bytes.
class IntegerConvKernel {
 public:
  explicit IntegerConvKernel(Node node) : op_(node) {}

  void Run(const Launch& launch) const {
    const Window window = FilterWindow(launch, op_.window, launch.input(op_.inputs.w).shape);
    Device::From(launch.device())
        .ParallelFor(ElementCount(launch.output(0).shape, 0, 2),
                     [&](size_t plane, size_t /*thread*/) { RunPlane(launch, window, plane); });
  }

 private:
  static int32_t ByteAt(const gs_tensor& tensor, size_t i) {
    return tensor.type == GS_INT8 ? int32_t{Data<int8_t>(tensor)[i]} : Data<uint8_t>(tensor)[i];
  }

  static size_t ForFilter(const gs_tensor& parameter, size_t filter) {
    return ElementCount(parameter.shape) == 1 ? 0 : filter;
  }

  static int32_t ZeroPoint(Node node, size_t input, size_t filter) {
    return node.HasInput(input) ? ByteAt(node.input(input), ForFilter(node.input(input), filter))
                                : 0;
  }

  void Round(Node node, size_t filter, int64_t sum, size_t at) const {
    const ops::IntegerConv::InputNumbers& inputs = op_.inputs;
    const auto scale = [&](size_t input) {
      return Data<float>(node.input(input))[ForFilter(node.input(input), filter)];
    };
    if (node.HasInput(inputs.bias)) sum += Data<int32_t>(node.input(inputs.bias))[filter];
    const float value =
        std::nearbyint(static_cast<float>(sum) *
                       (scale(inputs.x_scale) * scale(inputs.w_scale) / scale(inputs.y_scale))) +
        static_cast<float>(ZeroPoint(node, inputs.y_zero, 0));
    const gs_tensor& y = node.output(0);
    if (y.type == GS_INT8) {
      Data<int8_t>(y)[at] = general::Convert<int8_t>(value);
    } else {
      Data<uint8_t>(y)[at] = general::Convert<uint8_t>(value);
    }
  }

  void RunPlane(Node node, const Window& window, size_t plane) const {
    const gs_tensor& x = node.input(0);
    const gs_tensor& w = node.input(op_.inputs.w);
    const size_t filters = ElementCount(w.shape, 0, 1);
    const size_t inputs = ElementCount(w.shape, 1, 2);
    const size_t filter = plane % filters;
    const size_t first_plane = plane / (filters / static_cast<size_t>(op_.groups)) * inputs;
    const int32_t x_zero = ZeroPoint(node, op_.inputs.x_zero, 0);
    const int32_t w_zero = ZeroPoint(node, op_.inputs.w_zero, filter);
    const size_t pixels = window.pixel_count();
    const size_t places = window.place_count();
    const size_t taps = window.tap_count();
    WindowCursor cursor(window, 0);
    for (size_t at = plane * places; at < (plane + 1) * places; ++at, cursor.Advance()) {
      int64_t sum = 0;
      cursor.ForEachTap([&](size_t tap, size_t pixel) {
        for (size_t c = 0; c < inputs; ++c) {
          sum += int64_t{ByteAt(x, (first_plane + c) * pixels + pixel) - x_zero} *
                 (ByteAt(w, (filter * inputs + c) * taps + tap) - w_zero);
        }
      });
      if (op_.rounds) {
        Round(node, filter, sum, at);
      } else {
        Data<int32_t>(node.output(0))[at] = static_cast<int32_t>(sum);
      }
    }
  }

  ops::IntegerConv op_;
};

class MaxUnpoolKernel : public FloatKernel {
 public:
  MaxUnpoolKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({kIndices, kShape})), op_(node) {}

  void Run(const Launch& launch) const {
    const gs_shape& x = launch.input(kX).shape;
    const gs_shape& y = launch.output(0).shape;
    const Window window = op_.window.Under(SubShape(x, 2, x.rank), op_.window.kernel());
    const gs_shape covered =
        op_.layout.Shape(x.sizes[0], x.sizes[1], window.Sizes(&WindowAxis::pixels));
    // The indices are into the image that was pooled, whose shape torch gives as output_shape.
    // ONNX's own example pools a smaller image and pads the result, which shows in where its
    // indices point.
    const bool pads = covered != y && std::ranges::equal(covered, y, std::less_equal()) &&
                      !CouldBePooledFrom(y, window, launch.input(kIndices)) &&
                      CouldBePooledFrom(covered, window, launch.input(kIndices));
    const gs_shape& indexed = pads ? covered : y;
    const auto count = static_cast<int64_t>(ElementCount(indexed));
    std::fill_n(Output(launch, 0), ElementCount(y), 0.0F);
    const float* value = Input(launch, kX);
    for (int64_t index : Elements<int64_t>(launch.input(kIndices))) {
      Require(index >= 0 && index < count, "index ", index, " is outside ", indexed);
      size_t at = 0;
      for (size_t axis = y.rank; axis-- > 0; index /= indexed.sizes[axis]) {
        at += static_cast<size_t>(index % indexed.sizes[axis]) * ElementCount(y, axis + 1);
      }
      Output(launch, 0)[at] = *value++;
    }
  }

 private:
  using enum ops::MaxUnpool::Input;

  // True if each index points into its own window of such an image.
  static bool CouldBePooledFrom(const gs_shape& image, const Window& window,
                                const gs_tensor& indices) {
    if (ElementCount(image) == 0) return false;
    int64_t position = 0;
    for (int64_t index : Elements<int64_t>(indices)) {
      int64_t place = position++;
      for (size_t axis = window.rank; axis-- > 0;) {
        const WindowAxis& along = window.axis[axis];
        const int64_t pixels = image.sizes[2 + axis];
        const int64_t offset = index % pixels - along.Start(place % along.places);
        if (offset < 0 || offset >= along.reach()) return false;
        index /= pixels;
        place /= along.places;
      }
    }
    return true;
  }

  ops::MaxUnpool op_;
};

class Col2ImKernel : public FloatKernel {
 public:
  Col2ImKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({kExtent, kBlock})), op_(node) {}

  Window Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return op_.window.Over(MakeShape(IntList::OfInput(launch, kExtent).values()),
                           MakeShape(IntList::OfInput(launch, kBlock).values()));
  }

  void Run(const Launch& launch, const Window& window) const {
    const gs_shape& shape = launch.output(0).shape;
    const size_t places = window.place_count();
    const size_t taps = window.tap_count();
    const float* x = Input(launch, kColumns);
    float* y = Output(launch, 0);
    std::fill_n(y, ElementCount(shape), 0.0F);
    WindowCursor cursor(window, 0);
    for (size_t i = 0; i < ElementCount(shape, 0, 2) * places; ++i, cursor.Advance()) {
      const float* column = x + i / places * taps * places + i % places;
      cursor.ForEachTap([&](size_t tap, size_t pixel) { y[pixel] += column[tap * places]; });
    }
  }

 private:
  using enum ops::Col2Im::Input;

  ops::Col2Im op_;
};

}  // namespace

void AddPlainWindowKernels(OperatorSet& set) {
  set.AddKernel<ConvTransposeKernel>("cpu", "", "ConvTranspose");
  set.AddKernel<IntegerConvKernel>("cpu", "", "ConvInteger");
  set.AddKernel<IntegerConvKernel>("cpu", "", "QLinearConv");
  set.AddKernel<MaxUnpoolKernel>("cpu", "", "MaxUnpool");
  set.AddKernel<Col2ImKernel>("cpu", "", "Col2Im");
}

}  // namespace gs::cpu
