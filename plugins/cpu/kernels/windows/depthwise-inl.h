// The convolution that has one filter for each channel, of floats or of bytes.
#if defined(GEARSHIFT_CPU_DEPTHWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_DEPTHWISE_INL_H
#undef GEARSHIFT_CPU_DEPTHWISE_INL_H
#else
#define GEARSHIFT_CPU_DEPTHWISE_INL_H
#endif

#include "kernels/windows/taps.hpp"
#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// Takes kPlaces places at a time, which share each weight, and returns the first that is left.
template <size_t kPlaces, typename Channels>
size_t ConvolveDepthwiseBlocks(const Channels& shared, const PlaceRun& shared_run, size_t place,
                               size_t channels) {
  const Channels access = shared;  // No store can change a copy.
  const PlaceRun run = shared_run;
  const size_t step = run.pixel_step * channels;
  const size_t weight_stride = RoundUp(channels, kLanes);
  for (; place + kPlaces <= run.places.end; place += kPlaces) {
    const size_t start = (place - run.places.begin) * step;
    ForEachVector(channels, [&](size_t channel, size_t lanes) GS_INLINE_LAMBDA {
      Floats sums[kPlaces];
#pragma GCC unroll 8
      for (Floats& sum : sums) sum = hn::Zero(kFloats);
      for (const TapRun taps : run.taps) {
        size_t pixel = start + taps.pixel * channels + channel;
        size_t tap = taps.tap * weight_stride + channel;
        for (size_t i = 0; i < taps.count; ++i, pixel += channels, tap += weight_stride) {
          const Floats weight = access.Weight(tap, channel);
#pragma GCC unroll 8
          for (size_t p = 0; p < kPlaces; ++p) {
            sums[p] = hn::MulAdd(access.Pixel(pixel + p * step, lanes), weight, sums[p]);
          }
        }
      }
#pragma GCC unroll 8
      for (size_t p = 0; p < kPlaces; ++p) {
        access.Store(sums[p], (place + p) * channels + channel, channel, lanes);
      }
    });
  }
  return place;
}

// Channels reads pixels and weights as floats, and stores sums. The weights have a row of whole
// vectors for each tap.
template <typename Channels>
HWY_INLINE void ConvolveDepthwise(const Channels& access, const PlaceRun& run, size_t channels) {
  size_t place = run.places.begin;
  if (run.places.size() >= 4) {
    place = ConvolveDepthwiseBlocks<8>(access, run, place, channels);
    place = ConvolveDepthwiseBlocks<4>(access, run, place, channels);
  }
  ConvolveDepthwiseBlocks<1>(access, run, place, channels);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
