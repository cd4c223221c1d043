// Loops over the channels of pixels, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/windows/routines.cpp"
#include "kernels/windows/routines.hpp"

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

HWY_INLINE std::array<Floats, 4> SpreadLine(Floats a, Floats b, Floats c, Floats d) {
  return {hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(b, d)};
}

HWY_INLINE std::array<Floats, 2> JoinLine(Floats a, Floats b, Floats c, Floats d) {
  return {hn::Add(hn::Add(a, b), c), hn::Sub(hn::Sub(b, c), d)};
}

void SpreadPatch(const float* const* pixels, size_t channels, float* to, size_t plane_stride) {
  ForEachVector(channels, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const auto at = [&](size_t i) GS_INLINE_LAMBDA { return LoadFirst(pixels[i] + first, lanes); };
    std::array<Floats, 4> rows[4];
    for (size_t i = 0; i < 4; ++i) {
      rows[i] = SpreadLine(at(4 * i), at(4 * i + 1), at(4 * i + 2), at(4 * i + 3));
    }
    for (size_t j = 0; j < 4; ++j) {
      const auto column = SpreadLine(rows[0][j], rows[1][j], rows[2][j], rows[3][j]);
      for (size_t i = 0; i < 4; ++i)
        StoreFloats(column[i], to + (4 * i + j) * plane_stride + first);
    }
  });
}

bool JoinSums(const ConvolutionOperands& shared, MatrixView planes, const size_t* pixels,
              size_t channels) {
  const ConvolutionOperands operands = shared;
  const Floats zero = hn::Zero(kFloats);
  Floats alarm = zero;  // Only a finite number times zero is zero.
  ForEachVector(channels, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const auto at = [&](size_t i)
                        GS_INLINE_LAMBDA { return LoadFirst(planes.At(i, first), lanes); };
    std::array<Floats, 2> rows[4];
    for (size_t i = 0; i < 4; ++i) {
      rows[i] = JoinLine(at(4 * i), at(4 * i + 1), at(4 * i + 2), at(4 * i + 3));
    }
    for (size_t j = 0; j < 2; ++j) {
      const auto column = JoinLine(rows[0][j], rows[1][j], rows[2][j], rows[3][j]);
      alarm = hn::MulAdd(hn::Add(column[0], column[1]), zero, alarm);
      for (size_t i = 0; i < 2; ++i) {
        const size_t pixel = pixels[2 * i + j];
        if (pixel == kNoPixel) continue;
        StoreResult(operands, column[i], pixel * channels + first, first, lanes);
      }
    }
  });
  return hn::AllTrue(kFloats, hn::Eq(alarm, zero));
}

constexpr VisionRoutines kVisionRoutines = {AddProducts, FinishPixel, KeepLargest, SpreadPatch,
                                            JoinSums};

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
