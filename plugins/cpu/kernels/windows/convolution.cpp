#include "kernels/windows/convolution.hpp"

#include "kernels/windows/routines.hpp"

namespace gs::cpu {
namespace {

// Direct tiles read a whole panel each, from the second cache, and lie within a row of the image.
// A place at the border is a tile of its own, which is slow; but so are patches for a few filters.
bool SuitsDirectTiles(const Device& device, const Filters& filters, const Patches& patches) {
  constexpr size_t kLeastRows = 96;
  constexpr int64_t kPlacesForEachAtABorder = 20;
  const GemmRoutines& gemm = GemmRoutinesFor(filters.set);
  const WindowAxis& last = patches.window().axes().back();
  const int64_t borders = (last.pad_before + last.pad_after + last.stride - 1) / last.stride;
  const bool has_long_runs = patches.is_pointwise() || filters.outputs <= gemm.lanes ||
                             last.places >= std::max<int64_t>(borders, 2) * kPlacesForEachAtABorder;
  return has_long_runs && patches.strip_threads() == device.thread_count &&
         patches.longest_strip() >= kLeastRows &&
         filters.depth() * gemm.panel_columns * sizeof(float) <= device.caches().level2_bytes / 2;
}

}  // namespace

Convolution::Convolution(const Device& device, const Filters& filters, const Window& window,
                         size_t batch)
    : filters_(filters),
      patches_(device, filters, window, batch, {sizeof(float), sizeof(float), 0}),
      is_direct_(SuitsDirectTiles(device, filters, patches_)) {}

void Convolution::Run(Device& device, const ConvolutionOperands& operands) const {
  if (filters_.is_depthwise()) {
    return device.ParallelRanges(
        patches_.row_count(), GrainOfSteps(filters_.taps * filters_.groups / 4),
        [&](size_t begin, size_t end) { RunDepthwise(operands, {begin, end}); });
  }
  const size_t channels = filters_.groups * filters_.outputs;
  patches_.ForEachStrip(device, [&](Interval rows, size_t thread) {
    if (is_direct_) {
      RunDirectly(operands, rows);
    } else {
      RunStrip(device, operands, rows, thread);
    }
    operands.activation.ApplyCurve({operands.y + rows.begin * channels, rows.size() * channels});
  });
}

void Convolution::RunDirectly(const ConvolutionOperands& operands, Interval rows) const {
  const auto convolve = VisionRoutinesFor(filters_.set).convolve;
  const GemmRoutines& gemm = GemmRoutinesFor(filters_.set);
  const size_t depth = filters_.depth();
  const size_t group_count = filters_.packed_group_count();
  const size_t outputs = filters_.outputs;
  const auto convolve_run = [&](const PlaceRun& run, const auto&... /*cursor*/) {
    for (size_t group = 0; group < filters_.groups; ++group) {
      for (size_t column = 0; column < outputs; column += gemm.panel_columns) {
        const size_t columns = std::min(gemm.panel_columns, outputs - column);
        const size_t channel = group * outputs + column;
        convolve(operands,
                 {.x = operands.x + group * filters_.inputs,
                  .x_stride = filters_.groups * filters_.inputs,
                  .inputs = filters_.inputs,
                  .filters = {operands.packed + group * group_count + column * depth,
                              RoundUp(columns, gemm.lanes) * depth},
                  .channels = {channel, channel + columns},
                  .y_stride = filters_.groups * outputs},
                 run);
      }
    }
  };
  if (!patches_.is_pointwise()) {
    return ForEachPlaceRun(patches_.window(), rows, convolve_run, filters_.joined_taps());
  }
  const TapRun only{0, rows.begin, 1};
  convolve_run({rows, 1, {&only, 1}});
}

void Convolution::RunDepthwise(const ConvolutionOperands& operands, Interval rows) const {
  const auto convolve = VisionRoutinesFor(filters_.set).convolve_channels;
  const size_t channels = filters_.groups;
  ForEachPlaceRun(patches_.window(), rows, [&](const PlaceRun& run, const WindowCursor& /*at*/) {
    convolve(operands, run, channels);
    operands.activation.ApplyCurve(
        {operands.y + run.places.begin * channels, run.places.size() * channels});
  });
}

void Convolution::RunStrip(Device& device, const ConvolutionOperands& operands, Interval rows,
                           size_t thread) const {
  const size_t channels = filters_.groups * filters_.outputs;
  const ImageActivation& activation = operands.activation;
  const GemmPlan plan(device, {rows.size(), filters_.depth(), filters_.outputs},
                      patches_.shares_strips() ? 1 : device.thread_count);
  for (size_t group = 0; group < filters_.groups; ++group) {
    const size_t first = rows.begin * channels + group * filters_.outputs;
    const Patches::Rows a = patches_.Of(operands.x, group, rows, 0, operands.scratch, thread);
    GemmOperands product{
        .a = reinterpret_cast<const float*>(a.data),
        .a_stride = a.stride_bytes / sizeof(float),
        .packed_b = operands.packed + group * filters_.packed_group_count(),
        .c = operands.y + first,
        .c_stride = channels,
        .epilogue = {.lowest = activation.lowest(), .highest = activation.highest()}};
    Epilogue& epilogue = product.epilogue;
    if (operands.bias != nullptr) epilogue.bias = operands.bias + group * filters_.outputs;
    if (operands.residual != nullptr) epilogue.addend = {operands.residual + first, channels};
    if (activation.clips()) epilogue.activation = Activation::kClipAfterAddend;
    plan.Run(device, product);
  }
}

}  // namespace gs::cpu
