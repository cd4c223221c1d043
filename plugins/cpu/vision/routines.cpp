// Loops over the channels of pixels, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vision/routines.cpp"
#include "vision/routines.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "simd/dispatch.hpp"
#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

void AddProducts(const float* x, MatrixView weights, size_t pixels, size_t channels, float* sums) {
  ForEachVector(channels, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    Floats sum = LoadFirst(sums + first, lanes);
    for (size_t i = 0; i < pixels; ++i) {
      sum = hn::MulAdd(LoadFirst(x + i * channels + first, lanes), LoadFloats(weights.At(i, first)),
                       sum);
    }
    StoreFirst(sum, sums + first, lanes);
  });
}

// Stores some channels of y, from their sums. `at` counts elements of y.
HWY_INLINE void StoreResult(const ConvolutionOperands& operands, Floats sum, size_t at,
                            size_t channel, size_t lanes) {
  if (operands.bias != nullptr) sum = hn::Add(sum, LoadFirst(operands.bias + channel, lanes));
  if (operands.residual != nullptr) sum = hn::Add(sum, LoadFirst(operands.residual + at, lanes));
  StoreFirst(operands.relu ? AtLeast(sum, hn::Zero(kFloats)) : sum, operands.y + at, lanes);
}

void FinishPixel(const ConvolutionOperands& shared, size_t pixel, size_t channels) {
  const ConvolutionOperands operands = shared;  // No store can change a copy.
  ForEachVector(channels, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const size_t at = pixel * channels + first;
    StoreResult(operands, LoadFirst(operands.y + at, lanes), at, first, lanes);
  });
}

void KeepLargest(const float* x, size_t pixels, size_t channels, float* largest) {
  ForEachVector(channels, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    Floats best = LoadFirst(largest + first, lanes);
    for (size_t i = 0; i < pixels; ++i) {
      const Floats value = LoadFirst(x + i * channels + first, lanes);
      best = hn::IfThenElse(hn::Eq(value, value), AtLeast(best, value), value);
    }
    StoreFirst(best, largest + first, lanes);
  });
}

constexpr VisionRoutines kVisionRoutines = {AddProducts, FinishPixel, KeepLargest};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const VisionRoutines& VisionRoutinesFor(InstructionSet set) {
  return *GS_DISPATCH(set, kVisionRoutines);
}

}  // namespace gs::cpu
#endif
