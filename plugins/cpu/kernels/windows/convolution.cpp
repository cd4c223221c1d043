// Packs filters, and gathers an image's patches in strips that stay in cache for their product.
#include "kernels/windows/convolution.hpp"

#include <cstring>

#include "kernels/windows/routines.hpp"
#include "kernels/windows/taps.hpp"

namespace gs::cpu {
namespace {

// Each strip reads all the filters, which a shorter one could not pay for.
constexpr size_t kLeastStripRows = 112;

bool IsPointwise(const Window& window) {
  return std::ranges::all_of(window.axes(), [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.places == axis.pixels;
  });
}

size_t PackedGroupCount(const Filters& filters) {
  return PanelLayout(filters.set, filters.depth(), filters.outputs).element_count();
}

}  // namespace

size_t Filters::packed_count() const {
  if (is_depthwise()) return taps * RoundUp(groups, GemmRoutinesFor(set).lanes);
  return groups * PackedGroupCount(*this);
}

void Filters::Pack(Device& device, const float* weights, float* packed) const {
  if (packed_count() == 0) return;
  const GemmRoutines& gemm = GemmRoutinesFor(set);
  if (is_depthwise()) {
    return gemm.copy({weights, 1, taps}, taps, groups, packed, RoundUp(groups, gemm.lanes));
  }
  // The depth goes by tap and then by channel, as a patch does.
  const size_t panels = DivideUp(outputs, gemm.panel_columns);
  device.ParallelFor(groups * panels, [&](size_t item, size_t /*thread*/) {
    const size_t group = item / panels;
    const size_t first = item % panels * gemm.panel_columns;
    const size_t columns = std::min(gemm.panel_columns, outputs - first);
    const size_t width = RoundUp(columns, gemm.lanes);
    const float* from = weights + (group * outputs + first) * depth();
    float* panel = packed + group * PackedGroupCount(*this) + first * depth();
    for (size_t tap = 0; tap < taps; ++tap) {
      gemm.copy({from + tap, taps, depth()}, inputs, columns, panel + tap * inputs * width, width);
    }
  });
}

Convolution::Convolution(const Device& device, const Filters& filters, const Window& window,
                         size_t batch)
    : filters_(filters), window_(window), rows_(batch * window.place_count()) {
  if (filters.is_depthwise()) return;
  gathers_ = !IsPointwise(window);
  if (gathers_) patch_stride_ = OddLines(filters.depth());
  const size_t row_bytes = (filters.depth() + filters.outputs) * sizeof(float);
  const size_t rows_in_cache = device.caches().level2_bytes / 4 / row_bytes;
  strips_ = std::max<size_t>(rows_ / std::max(rows_in_cache, kLeastStripRows), 1);
  const size_t threads = device.thread_count;
  shares_strips_ = threads > 1 && rows_ >= threads * kLeastStripRows / 2;
  if (shares_strips_) strips_ = RoundUp(strips_, threads);
  scratch_count_ = DivideUp(rows_, strips_) * patch_stride_ * (shares_strips_ ? threads : 1);
}

void Convolution::Run(Device& device, const ConvolutionOperands& operands) const {
  if (filters_.is_depthwise()) {
    return device.ParallelRanges(
        rows_, GrainOfSteps(filters_.taps * filters_.groups),
        [&](size_t begin, size_t end) { RunDepthwise(operands, {begin, end}); });
  }
  const size_t strip_count = DivideUp(rows_, strips_) * patch_stride_;
  device.ParallelForIf(shares_strips_, strips_, [&](size_t strip, size_t thread) {
    RunStrip(device, operands, PartOf(rows_, 1, strip, strips_),
             operands.scratch + thread * strip_count);
  });
}

void Convolution::RunDepthwise(const ConvolutionOperands& operands, Interval rows) const {
  const VisionRoutines& routines = VisionRoutinesFor(filters_.set);
  const size_t channels = filters_.groups;
  const size_t filter_stride = RoundUp(channels, GemmRoutinesFor(filters_.set).lanes);
  WindowCursor cursor(window_, rows.begin);
  for (size_t row = rows.begin; row < rows.end; ++row, cursor.Advance()) {
    float* y = operands.y + row * channels;
    std::fill_n(y, channels, 0.0F);
    cursor.ForEachRun([&](size_t tap, size_t pixel, size_t count) {
      routines.add_products(operands.x + pixel * channels,
                            {operands.packed + tap * filter_stride, filter_stride}, count, channels,
                            y);
    });
    routines.finish(operands, row, channels);
  }
}

void Convolution::RunStrip(Device& device, const ConvolutionOperands& operands, Interval rows,
                           float* patches) const {
  const size_t channels = filters_.groups * filters_.outputs;
  const GemmPlan plan(device, {rows.size(), filters_.depth(), filters_.outputs},
                      shares_strips_ ? 1 : device.thread_count);
  for (size_t group = 0; group < filters_.groups; ++group) {
    const size_t first = rows.begin * channels + group * filters_.outputs;
    GemmOperands product{.a = operands.x + group * filters_.inputs,
                         .a_stride = filters_.groups * filters_.inputs,
                         .packed_b = operands.packed + group * PackedGroupCount(filters_),
                         .c = operands.y + first,
                         .c_stride = channels};
    if (gathers_) {
      GatherPatches(product.a, rows, patches);
      product.a = patches;
      product.a_stride = patch_stride_;
    } else {
      product.a += rows.begin * product.a_stride;
    }
    Epilogue& epilogue = product.epilogue;
    if (operands.bias != nullptr) epilogue.bias = operands.bias + group * filters_.outputs;
    if (operands.residual != nullptr) epilogue.addend = {operands.residual + first, channels};
    if (operands.relu) epilogue.activation = Activation::kReluAfterAddend;
    plan.Run(device, product);
  }
}

void Convolution::GatherPatches(const float* x, Interval rows, float* patches) const {
  const size_t inputs = filters_.inputs;
  if (inputs == 0) return;
  const size_t channels = filters_.groups * inputs;
  WindowCursor cursor(window_, rows.begin);
  for (size_t row = 0; row < rows.size(); ++row, cursor.Advance()) {
    float* patch = patches + row * patch_stride_;
    size_t done = 0;
    const auto copy = [&](size_t tap, size_t pixel, size_t count = 1) {
      std::fill(patch + done * inputs, patch + tap * inputs, 0.0F);
      std::memcpy(patch + tap * inputs, x + pixel * channels, count * inputs * sizeof(float));
      done = tap + count;
    };
    if (filters_.groups == 1) {
      cursor.ForEachRun(copy);
    } else {
      cursor.ForEachTap(copy);
    }
    std::fill(patch + done * inputs, patch + filters_.depth(), 0.0F);
  }
}

}  // namespace gs::cpu
