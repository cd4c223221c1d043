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

// Sums kPlaces places, which share each weight, for kVectors vectors of channels.
template <size_t kPlaces, size_t kVectors, typename Channels>
HWY_INLINE void ConvolveDepthwiseBlock(const Channels& access, const PlaceRun& run, size_t place,
                                       size_t channels, size_t channel, size_t lanes) {
  const size_t step = run.pixel_step * channels;
  const size_t weight_stride = RoundUp(channels, kLanes);
  Floats sums[kPlaces * kVectors];
#pragma GCC unroll 8
  for (Floats& sum : sums) sum = hn::Zero(kFloats);
  for (const TapRun taps : run.taps) {
    size_t pixel = (place - run.places.begin) * step + taps.pixel * channels + channel;
    size_t tap = taps.tap * weight_stride + channel;
    for (size_t left = taps.count; left > 0; --left, pixel += channels, tap += weight_stride) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kPlaces * kVectors; ++i) {
        const size_t first = i / kPlaces * kLanes;
        sums[i] = hn::MulAdd(access.Pixel(pixel + i % kPlaces * step + first, lanes),
                             access.Weight(tap + first, channel + first), sums[i]);
      }
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kPlaces * kVectors; ++i) {
    const size_t first = channel + i / kPlaces * kLanes;
    access.Store(sums[i], (place + i % kPlaces) * channels + first, first, lanes);
  }
}

// Returns the first place that is left.
template <size_t kPlaces, size_t kVectors, typename Channels>
HWY_NOINLINE size_t ConvolveDepthwiseBlocks(const Channels& shared, const PlaceRun& shared_run,
                                            size_t place, size_t channels) {
  const Channels access = shared;  // No store can change a copy.
  const PlaceRun run = shared_run;
  for (; place + kPlaces <= run.places.end; place += kPlaces) {
    size_t done = 0;
    for (; done + kVectors * kLanes <= channels; done += kVectors * kLanes) {
      ConvolveDepthwiseBlock<kPlaces, kVectors>(access, run, place, channels, done, kLanes);
    }
    for (; done < channels; done += kLanes) {
      ConvolveDepthwiseBlock<kPlaces, 1>(access, run, place, channels, done,
                                         std::min(kLanes, channels - done));
    }
  }
  return place;
}

// Channels reads pixels and weights as floats, and stores sums. The weights have a row of whole
// vectors for each tap.
template <typename Channels>
HWY_INLINE void ConvolveDepthwise(const Channels& access, const PlaceRun& run, size_t channels) {
  const size_t left = ConvolveDepthwiseBlocks<4, 2>(access, run, run.places.begin, channels);
  ConvolveDepthwiseBlocks<1, 4>(access, run, left, channels);
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
