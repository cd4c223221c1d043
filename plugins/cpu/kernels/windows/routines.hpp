// One instruction set's loops over the channels of pixels.
#pragma once

#include "kernels/windows/convolution.hpp"

namespace gs::cpu {

inline constexpr size_t kNoPixel = SIZE_MAX;

struct VisionRoutines {
  // Adds to each channel's sum its products over neighbouring pixels, with a row of weights each.
  void (*add_products)(const float* x, MatrixView weights, size_t pixels, size_t channels,
                       float* sums);
  // Applies the bias, the residual and the Relu to one pixel of y.
  void (*finish)(const ConvolutionOperands& operands, size_t pixel, size_t channels);
  // Folds neighbouring pixels into each channel's largest value, which a NaN always is.
  void (*keep_largest)(const float* x, size_t pixels, size_t channels, float* largest);

  // Winograd's transform of four by four pixels, into a row of each of sixteen planes.
  void (*spread_patch)(const float* const* pixels, size_t channels, float* to, size_t plane_stride);
  // The transform back, with what `finish` does, to two by two pixels of y, some of which may be
  // kNoPixel. False if a sum is not finite.
  bool (*join_sums)(const ConvolutionOperands& operands, MatrixView planes, const size_t* pixels,
                    size_t channels);
};

const VisionRoutines& VisionRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
