// The loops of pools, which fold the pixels under a window into one.
#pragma once

#include "gearshift/ops/windows/pool.hpp"
#include "kernels/windows/taps.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

// Lines of y, which a vector runs along: the channels of places, or else some places of planes.
// All sizes count elements.
struct Folding {
  const void* x;
  void* y;
  size_t lines;
  size_t x_stride;  // From line to line.
  size_t y_stride;
  size_t length;
  size_t step;  // In x, along a line.
  size_t pixel_size;
  std::span<const TapRun> taps;
  float count;  // What a mean divides by.
};

using FoldingLoop = void(const Folding& folding);

// For float32, and the largest of bytes too. A norm's power is two.
FoldingLoop* FoldingLoopFor(InstructionSet set, ops::Pool::Kind kind, gs_type type);

}  // namespace gs::cpu
