// An image, and a window that slides over it.
#pragma once

#include <array>

#include "gearshift/ops/attributes.hpp"
#include "gearshift/ops/shapes.hpp"

namespace gs {

// Where an image keeps its channels. ONNX has [batch, channels, spatial axes...]; the operators
// whose names or attributes say so have [batch, spatial axes..., channels].
class ImageLayout {
 public:
  explicit ImageLayout(ops::Attributes given)
      : channels_last_(given.op().starts_with("ChannelsLast") || given.op().starts_with("Nhwc") ||
                       (given.is_microsoft() && given.op().starts_with("QLinear") &&
                        given.Flag("channels_last"))) {}

  bool channels_last() const { return channels_last_; }

  int64_t Channels(const gs_shape& image) const {
    return image.sizes[channels_last_ ? image.rank - 1 : 1];
  }

  gs_shape Extent(const gs_shape& image) const {
    Require(image.rank >= 3, "shape ", image, " lacks a batch, channels or a spatial axis");
    return channels_last_ ? SubShape(image, 1, image.rank - 1) : SubShape(image, 2, image.rank);
  }

  gs_shape Shape(int64_t batch, int64_t channels, const gs_shape& extent) const {
    gs_shape shape = MakeShape({batch});
    if (!channels_last_) Append(shape, channels);
    for (const int64_t size : extent) Append(shape, size);
    if (channels_last_) Append(shape, channels);
    return shape;
  }

 private:
  bool channels_last_;
};

// At each of `places` places, tap t of the window lies on pixel Start(place) + t * dilation.
struct WindowAxis {
  int64_t pixels = GS_UNKNOWN_SIZE;
  int64_t places = GS_UNKNOWN_SIZE;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t reach() const { return (taps - 1) * dilation + 1; }
  int64_t Start(int64_t place) const { return place * stride - pad_before; }
};

struct Window {
  size_t rank = 0;
  std::array<WindowAxis, GS_MAX_RANK - 2> axis{};

  std::span<WindowAxis> axes() { return {axis.data(), rank}; }
  std::span<const WindowAxis> axes() const { return {axis.data(), rank}; }

  gs_shape Sizes(int64_t WindowAxis::* size) const {
    gs_shape shape{};
    for (const WindowAxis& along : axes()) Append(shape, along.*size);
    return shape;
  }

  size_t pixel_count() const { return ElementCount(Sizes(&WindowAxis::pixels)); }
  size_t place_count() const { return ElementCount(Sizes(&WindowAxis::places)); }
  size_t tap_count() const { return ElementCount(Sizes(&WindowAxis::taps)); }
};

}  // namespace gs
