// Loops over the channels of pixels, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/windows/routines.cpp"
#include "kernels/windows/routines.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/windows/depthwise-inl.h"
#include "kernels/windows/direct-inl.h"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

struct FloatChannels {
  HWY_INLINE Floats Pixel(size_t at, size_t lanes) const {
    return LoadFirst(operands.x + at, lanes);
  }
  HWY_INLINE Floats Weight(size_t at, size_t /*channel*/) const {
    return LoadFloats(operands.packed + at);
  }
  HWY_INLINE void Store(Floats sum, size_t at, size_t channel, size_t lanes) const {
    ChannelFinish(operands, channel, lanes).Store(sum, at);
  }

  ConvolutionOperands operands;
};

void ConvolveChannels(const ConvolutionOperands& operands, const PlaceRun& run, size_t channels) {
  ConvolveDepthwise(FloatChannels{operands}, run, channels);
}

// With the widest vectors that the taps fill, of which the last overlaps the one before.
template <size_t kWidth>
HWY_INLINE void GatherTaps(const PatchSource& source, const PlaceRun& run, TapRun taps, uint8_t* to,
                           size_t to_stride) {
  const size_t bytes = taps.count * source.tap_bytes;
  if constexpr (kWidth > 1) {
    if (bytes < kWidth) return GatherTaps<kWidth / 2>(source, run, taps, to, to_stride);
  }
  constexpr hn::CappedTag<uint8_t, kWidth> kTag;
  const auto flip = hn::Set(kTag, source.flip);
  const size_t step = run.pixel_step * source.pixel_bytes;
  const size_t last = bytes - kWidth;
  const uint8_t* from = source.x + taps.pixel * source.pixel_bytes;
  to += taps.tap * source.tap_bytes;
  for (size_t left = run.places.size(); left > 0; --left, from += step, to += to_stride) {
    for (size_t first = 0; first < last; first += kWidth) {
      hn::StoreU(hn::Xor(hn::LoadU(kTag, from + first), flip), kTag, to + first);
    }
    hn::StoreU(hn::Xor(hn::LoadU(kTag, from + last), flip), kTag, to + last);
  }
}

void GatherPatches(const PatchSource& shared, const PlaceRun& run, uint8_t* to, size_t to_stride) {
  const PatchSource source = shared;  // No store can change a copy.
  if (source.tap_bytes == 0) return;
  for (const TapRun taps : run.taps) {
    GatherTaps<hn::MaxLanes(hn::ScalableTag<uint8_t>())>(source, run, taps, to, to_stride);
  }
}

// With no factors, they are one.
HWY_INLINE void AddTerms(const float* terms, const float* factors, float* sums, size_t count) {
  ForEachVector(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    Floats term = LoadFirst(terms + first, lanes);
    if (factors != nullptr) term = hn::Mul(term, LoadFloats(factors + first));
    StoreFirst(hn::Add(LoadFirst(sums + first, lanes), term), sums + first, lanes);
  });
}

void ScatterProducts(const Scattering& shared, const PlaceRun& run) {
  const auto [rows, weights, channels, image, stride] = shared;
  for (size_t place = 0; place < run.places.size(); ++place) {
    for (const TapRun taps : run.taps) {
      float* y = image + (taps.pixel + place * run.pixel_step) * stride;
      const size_t joined = weights.data == nullptr && channels == stride ? taps.count : 1;
      for (size_t tap = taps.tap; tap < taps.tap + taps.count; tap += joined, y += stride) {
        if (weights.data != nullptr) {
          AddTerms(rows.At(place, 0), weights.At(tap, 0), y, channels);
        } else {
          AddTerms(rows.At(place, tap * channels), nullptr, y, joined * channels);
        }
      }
    }
  }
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
        ChannelFinish(operands, first, lanes).Store(column[i], pixel * channels + first);
      }
    }
  });
  return hn::AllTrue(kFloats, hn::Eq(alarm, zero));
}

constexpr VisionRoutines kVisionRoutines = {ConvolveDirectly, ConvolveChannels, GatherPatches,
                                            ScatterProducts,  SpreadPatch,      JoinSums};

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
