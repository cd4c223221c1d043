// A convolution that reads the image where it lies. Its sums are those of the matrix product, in
// the same order.
#if defined(GEARSHIFT_CPU_DIRECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_DIRECT_INL_H
#undef GEARSHIFT_CPU_DIRECT_INL_H
#else
#define GEARSHIFT_CPU_DIRECT_INL_H
#endif

#include "kernels/windows/routines.hpp"
#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// Takes the sums of one vector of channels to y.
class ChannelFinish {
 public:
  // Only minus zero leaves every sum as it is.
  HWY_INLINE ChannelFinish(const ConvolutionOperands& operands, size_t channel, size_t lanes)
      : operands_(operands),
        lanes_(lanes),
        bias_(operands.bias != nullptr ? LoadFirst(operands.bias + channel, lanes) : Splat(-0.0F)) {
  }

  // `at` counts elements of y.
  HWY_INLINE void Store(Floats sum, size_t at) const {
    sum = hn::Add(sum, bias_);
    if (operands_.residual != nullptr)
      sum = hn::Add(sum, LoadFirst(operands_.residual + at, lanes_));
    const ImageActivation& activation = operands_.activation;
    StoreFirst(AtMost(AtLeast(sum, Splat(activation.lowest())), Splat(activation.highest())),
               operands_.y + at, lanes_);
  }

 private:
  const ConvolutionOperands& operands_;
  size_t lanes_;
  Floats bias_;
};

// While it sums a tile, each step moves on by that many bytes in what follows the panel, and
// fetches.
struct FiltersAhead {
  const char* next;
  size_t step;
};

template <size_t kRows, size_t kVectors>
void SumDirectTile(const DirectPanel& panel, const PlaceRun& run, size_t place, FiltersAhead ahead,
                   float* to) {
  constexpr size_t kWidth = kVectors * kLanes;
  const Tile tile{.sums = to, .sums_stride = kPanelColumns};
  Floats sums[kRows][kVectors];
  ForEachSum(tile, sums, [](Floats& sum, float*) GS_INLINE_LAMBDA { sum = hn::Zero(kFloats); });
  const size_t a_stride = run.pixel_step * panel.x_stride;
  for (const TapRun taps : run.taps) {
    const float* a = panel.x + (place - run.places.begin) * a_stride + taps.pixel * panel.x_stride;
    const float* b = panel.filters.data() + taps.tap * panel.inputs * kWidth;
#pragma GCC unroll 1
    for (const float* end = a + taps.count * panel.inputs; a != end; ++a, b += kWidth) {
      if constexpr (kVectors == kTileVectors) {
        __builtin_prefetch(ahead.next, /*rw=*/0, /*locality=*/2);
        ahead.next += ahead.step;
      }
      MultiplyStep(a, a_stride, b, sums);
    }
  }
  ForEachSum(tile, sums, [](Floats sum, float* at) GS_INLINE_LAMBDA { StoreFloats(sum, at); });
}

// The taps of a run must follow each other in x, as they do in the panel.
inline void ConvolveDirectly(const ConvolutionOperands& shared, const DirectPanel& panel,
                             const PlaceRun& run) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&SumDirectTile<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
  }(std::make_index_sequence<kTileRows * kTileVectors>());
  constexpr size_t kFetchingTiles = 12;
  const ConvolutionOperands operands = shared;  // No store can change a copy.
  const Interval channels = panel.channels;
  const size_t stride = panel.y_stride;
  const size_t vectors = DivideUp(channels.size(), kLanes);
  const size_t tiles = DivideUp(run.places.size(), kTileRows);
  const size_t height = run.places.size() / tiles;
  const size_t taller_tiles = run.places.size() % tiles;
  FiltersAhead ahead{reinterpret_cast<const char*>(panel.filters.data() + panel.filters.size()),
                     DivideUp(kPanelColumns * sizeof(float), kFetchingTiles)};
  HWY_ALIGN float sums[kTileRows * kPanelColumns];
  for (size_t index = 0, place = run.places.begin; index < tiles; ++index) {
    const size_t rows = height + (index < taller_tiles ? 1 : 0);
    if (index == kFetchingTiles) ahead.step = 0;
    kLoops[(rows - 1) * kTileVectors + vectors - 1](panel, run, place, ahead, sums);
    ahead.next += panel.filters.size() / kPanelColumns * ahead.step;
    ForEachVector(channels.size(), [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const ChannelFinish finish(operands, channels.begin + first, lanes);
      for (size_t row = 0; row < rows; ++row) {
        finish.Store(LoadFloats(sums + row * kPanelColumns + first),
                     (place + row) * stride + channels.begin + first);
      }
    });
    place += rows;
  }
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
