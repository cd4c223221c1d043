// MaxPool and AveragePool, of elements of TYPE.
#include "general/sliding.cl"

// How many taps of a window that begins at `start` lie before this pixel.
FUNCTION uint TapsBefore(SlidingAxis axis, int start, int pixel) {
  return pixel <= start ? 0 : min(CountSteps(pixel - start, axis.dilation), axis.taps.size);
}

KERNEL void Pool(GLOBAL const void* x, GLOBAL void* y, Sliding window, uint count, int function) {
  if (ItemId() >= count) return;
  uint place = ItemId();
  const uint channel = DivideOff(&place, window.channels);
  const Pixel corner = CornerAt(&window, place);
  uint first[3];
  uint end[3];
  uint apart[3];
  uint pixel_step = window.channels.size;
  float taps = 1;
  UNROLL for (int i = 2; i >= 0; --i) {
    const SlidingAxis axis = window.axes[i];
    first[i] = TapsBefore(axis, corner.along[i], 0);
    end[i] = TapsBefore(axis, corner.along[i], axis.pixels);
    apart[i] = pixel_step * axis.dilation;
    pixel_step *= axis.pixels;
    taps *= function == kMeanWithPadding
                ? TapsBefore(axis, corner.along[i], axis.pixels + axis.pad_after)
                : end[i] - first[i];
  }

  float total = function == kLargestTap ? -INFINITY : 0;
  for (uint i = first[0]; i < end[0]; ++i) {
    for (uint j = first[1]; j < end[1]; ++j) {
      const uint row = corner.offset + channel + i * apart[0] + j * apart[1];
      for (uint k = first[2]; k < end[2]; ++k) {
        const float value = LoadFloat(x, TYPE, row + k * apart[2]);
        total = function == kLargestTap ? LARGER(total, value) : total + value;
      }
    }
  }
  StoreFloat(y, TYPE, ItemId(), function == kLargestTap ? total : total / taps);
}
