// Where a window lies on images of [batch, three spatial axes, channels].
#include "general/elements.cl"

// A pixel, which may lie in the padding, or the way from one pixel to another. The offset is that
// of channel 0. It wraps around outside the image, and is right again once a tap is added.
typedef struct {
  int along[3];
  uint offset;
} Pixel;

// Of the first tap. Places count on through the batch.
FUNCTION Pixel CornerAt(const Sliding* window, uint place) {
  Pixel corner;
  UNROLL for (int i = 2; i >= 0; --i) {
    const SlidingAxis axis = window->axes[i];
    corner.along[i] = (int)DivideOff(&place, axis.places) * axis.stride - axis.pad_before;
  }
  UNROLL for (int i = 0; i < 3; ++i) place = place * window->axes[i].pixels + corner.along[i];
  corner.offset = place * window->channels.size;
  return corner;
}

FUNCTION Pixel WayToTap(const Sliding* window, uint tap) {
  Pixel way;
  UNROLL for (int i = 2; i >= 0; --i) {
    way.along[i] = DivideOff(&tap, window->axes[i].taps) * window->axes[i].dilation;
  }
  way.offset = 0;
  UNROLL for (int i = 0; i < 3; ++i) way.offset =
      way.offset * window->axes[i].pixels + way.along[i];
  way.offset *= window->channels.size;
  return way;
}

FUNCTION bool IsOnImage(const Sliding* window, Pixel corner, Pixel way) {
  bool is_on = true;
  UNROLL for (int i = 0; i < 3; ++i) {
    is_on &= (uint)corner.along[i] + (uint)way.along[i] < (uint)window->axes[i].pixels;
  }
  return is_on;
}
