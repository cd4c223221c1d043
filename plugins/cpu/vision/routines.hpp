// One instruction set's loops over the channels of pixels.
#pragma once

#include "vision/convolution.hpp"

namespace gs::cpu {

struct VisionRoutines {
  // Adds to each channel's sum its products over neighbouring pixels, with a row of weights each.
  void (*add_products)(const float* x, MatrixView weights, size_t pixels, size_t channels,
                       float* sums);
  // Applies the bias, the residual and the Relu to one pixel of y.
  void (*finish)(const ConvolutionOperands& operands, size_t pixel, size_t channels);
  // Folds neighbouring pixels into each channel's largest value, which a NaN always is.
  void (*keep_largest)(const float* x, size_t pixels, size_t channels, float* largest);
};

const VisionRoutines& VisionRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
