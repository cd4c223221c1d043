// MaxUnpool and Col2Im, which undo a window.
#include "gearshift/ops/windows/unpool.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/windows/taps.hpp"

namespace gs::cpu {
namespace {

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
    float* unpooled = Output(launch, 0);
    std::fill_n(unpooled, ElementCount(y), 0.0F);
    const float* value = Input(launch, kX);
    for (int64_t index : Elements<int64_t>(launch.input(kIndices))) {
      Require(index >= 0 && index < count, "index ", index, " is outside ", indexed);
      size_t at = pads ? 0 : static_cast<size_t>(index);
      for (size_t axis = y.rank; pads && axis-- > 0; index /= indexed.sizes[axis]) {
        at += static_cast<size_t>(index % indexed.sizes[axis]) * ElementCount(y, axis + 1);
      }
      unpooled[at] = *value++;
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
    const size_t planes = ElementCount(shape, 0, 2);
    const size_t pixels = window.pixel_count();
    Device::From(launch.device())
        .ParallelRanges(planes, GrainOfSteps(taps * places), [&](size_t begin, size_t end) {
          ForEachPlaceRun(window, {0, places},
                          [&](const PlaceRun& run, const WindowCursor& /*at*/) {
                            for (size_t plane = begin; plane < end; ++plane) {
                              AddColumns(run, x + plane * taps * places + run.places.begin, places,
                                         y + plane * pixels);
                            }
                          });
        });
  }

 private:
  using enum ops::Col2Im::Input;

  static void AddColumns(const PlaceRun& run, const float* columns, size_t stride, float* image) {
    const size_t step = run.pixel_step;
    for (const TapRun taps : run.taps) {
      for (size_t i = 0; i < taps.count; ++i) {
        float* pixel = image + taps.pixel + i;
        for (const float term : std::span(columns + (taps.tap + i) * stride, run.places.size())) {
          *pixel += term;
          pixel += step;
        }
      }
    }
  }

  ops::Col2Im op_;
};

}  // namespace

void AddUnpoolKernels(OperatorSet& set) {
  set.AddKernel<MaxUnpoolKernel>("cpu", "", "MaxUnpool");
  set.AddKernel<Col2ImKernel>("cpu", "", "Col2Im");
}

}  // namespace gs::cpu
