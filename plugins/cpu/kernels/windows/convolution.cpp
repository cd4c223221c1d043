#include "kernels/windows/convolution.hpp"

#include "kernels/windows/routines.hpp"

namespace gs::cpu {

void Convolution::Run(Device& device, const ConvolutionOperands& operands) const {
  if (filters_.is_depthwise()) {
    return device.ParallelRanges(
        patches_.row_count(), GrainOfSteps(filters_.taps * filters_.groups / 4),
        [&](size_t begin, size_t end) { RunDepthwise(operands, {begin, end}); });
  }
  patches_.ForEachStrip(
      device, [&](Interval rows, size_t thread) { RunStrip(device, operands, rows, thread); });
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
  activation.ApplyCurve({operands.y + rows.begin * channels, rows.size() * channels});
}

}  // namespace gs::cpu
