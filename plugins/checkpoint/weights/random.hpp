// Made-up weights, for benchmarks of models that nobody wants to download.
#pragma once

#include "weights/weight.hpp"

namespace gs::checkpoint {

// Around zero with a deviation of 0.02, and made as fast as memory is copied. The format is a
// float, MXFP4, or one that Quantise writes.
Weight RandomWeight(const BlockFormat& format, Shape shape, const std::string& seed);

}  // namespace gs::checkpoint
