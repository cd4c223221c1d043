// The sliding window of convolutions and pools, for their shape functions and their kernels.
#pragma once

#include "gearshift/cpp/shape_rules.hpp"

namespace gs {

// Where an image keeps its channels. ONNX has [batch, channels, spatial axes...]; the fused
// operators whose names start with ChannelsLast have [batch, spatial axes..., channels].
class ImageLayout {
 public:
  explicit ImageLayout(Node node) : channels_last_(node.op().starts_with("ChannelsLast")) {}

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

// Reads the attributes that these operators share.
class WindowRule {
 public:
  explicit WindowRule(Node node)
      : kernel_(node.Ints("kernel_shape")),
        strides_(node.Ints("strides")),
        dilations_(node.Ints("dilations")),
        output_padding_(node.Ints("output_padding")),
        output_shape_(node.Ints("output_shape")),
        padding_(ReadPadding(node.String("auto_pad", "NOTSET"))),
        rounds_up_(node.Int("ceil_mode", 0) != 0) {
    const std::span<const int64_t> pads = node.Ints("pads");
    Require(pads.size() % 2 == 0, "pads has ", pads.size(), " entries, but needs two to an axis");
    if (padding_ != Padding::kGiven) return;
    pads_before_ = IntList(pads.first(pads.size() / 2));
    pads_after_ = IntList(pads.last(pads.size() / 2));
  }

  // Empty if the node leaves it to the weights.
  gs_shape kernel() const { return MakeShape(kernel_.values()); }

  // The window over an image of this extent, which decides the places.
  Window Over(const gs_shape& extent, const gs_shape& kernel) const {
    Window window = Describe(extent, kernel);
    for (size_t i = 0; i < window.rank; ++i) {
      WindowAxis& axis = window.axis[i];
      axis.pixels = extent.sizes[i];
      if (axis.pixels < 0 || axis.taps < 0) continue;
      if (keeps_size()) {
        axis.places = (axis.pixels + axis.stride - 1) / axis.stride;
        SharePadding(std::max<int64_t>(Covered(axis) - axis.pixels, 0), axis);
      } else {
        axis.places = CountPlaces(axis);
      }
    }
    return window;
  }

  // For the operators that undo a window: the one with these places, which decide the pixels.
  Window Under(const gs_shape& places, const gs_shape& kernel) const {
    Window window = Describe(places, kernel);
    std::span<const int64_t> wanted = output_shape_.values();
    if (wanted.size() == window.rank + 2) wanted = wanted.subspan(2);
    const IntList extent(wanted);
    for (size_t i = 0; i < window.rank; ++i) {
      WindowAxis& axis = window.axis[i];
      axis.places = places.sizes[i];
      if (axis.places < 0 || axis.taps < 0) continue;
      const int64_t whole =
          Covered(axis) + Entry("output_padding", output_padding_, i, window.rank, 0);
      axis.pixels = whole - axis.pad_before - axis.pad_after;
      if (keeps_size()) axis.pixels = axis.places * axis.stride;
      if (!wanted.empty()) axis.pixels = Entry("output_shape", extent, i, window.rank, 1);
      if (keeps_size() || !wanted.empty()) {
        SharePadding(std::max<int64_t>(whole - axis.pixels, 0), axis);
      }
      Require(axis.pixels >= 0, "the padding leaves a size of ", axis.pixels);
    }
    return window;
  }

 private:
  enum class Padding : uint8_t { kGiven, kNone, kSameUpper, kSameLower };

  // Products of two such numbers, and a few sums of those, cannot overflow.
  static constexpr int64_t kLargest = int64_t{1} << 30;

  static Padding ReadPadding(std::string_view name) {
    if (name == "NOTSET" || name.empty()) return Padding::kGiven;
    if (name == "VALID") return Padding::kNone;
    Require(name == "SAME_UPPER" || name == "SAME_LOWER", "auto_pad '", name, "' is unknown");
    return name == "SAME_UPPER" ? Padding::kSameUpper : Padding::kSameLower;
  }

  // An absent list means the least value on each axis.
  static int64_t Entry(const char* name, const IntList& list, size_t i, size_t rank,
                       int64_t least) {
    if (list.length() == 0) return least;
    Require(list.values().size() == rank, name, " is for ", list.length(), " axes, but there are ",
            rank, " spatial ones");
    const int64_t value = list.values()[i];
    Require(value >= least && value <= kLargest, name, " holds ", value, ", which is outside ",
            least, " to ", kLargest);
    return value;
  }

  static int64_t Covered(const WindowAxis& axis) {
    return (axis.places - 1) * axis.stride + axis.reach();
  }

  bool keeps_size() const { return padding_ >= Padding::kSameUpper; }

  Window Describe(const gs_shape& extent, const gs_shape& kernel) const {
    const size_t rank = extent.rank;
    Window window{rank};
    Require(kernel.rank == rank && rank <= window.axis.size(), "a window of ", kernel,
            " does not fit the spatial sizes ", extent);
    for (size_t i = 0; i < rank; ++i) {
      const int64_t taps =
          kernel_.length() == 0 ? kernel.sizes[i] : Entry("kernel_shape", kernel_, i, rank, 1);
      Require(taps != 0, "the window ", kernel, " is empty");
      Require(MayBeEqual(taps, kernel.sizes[i]), "kernel_shape differs from the weights' ", kernel);
      RequireSupport(std::max(taps, extent.sizes[i]) <= kLargest, "a spatial size exceeds ",
                     kLargest);
      window.axis[i] = {.taps = taps,
                        .stride = Entry("strides", strides_, i, rank, 1),
                        .dilation = Entry("dilations", dilations_, i, rank, 1),
                        .pad_before = Entry("pads", pads_before_, i, rank, 0),
                        .pad_after = Entry("pads", pads_after_, i, rank, 0)};
    }
    return window;
  }

  void SharePadding(int64_t total, WindowAxis& axis) const {
    axis.pad_before = padding_ == Padding::kSameUpper ? total / 2 : total - total / 2;
    axis.pad_after = total - axis.pad_before;
  }

  int64_t CountPlaces(const WindowAxis& axis) const {
    const int64_t padded = axis.pad_before + axis.pixels + axis.pad_after;
    const int64_t room = padded - axis.reach() + (rounds_up_ ? axis.stride - 1 : 0);
    Require(room >= 0, "a window that spans ", axis.reach(), " does not fit a padded size of ",
            padded);
    const int64_t last = room / axis.stride;
    // Rounding up adds no window that would start after the image.
    return rounds_up_ && axis.Start(last) >= axis.pixels ? last : last + 1;
  }

  IntList kernel_;
  IntList strides_;
  IntList dilations_;
  IntList output_padding_;
  IntList output_shape_;
  IntList pads_before_;
  IntList pads_after_;
  Padding padding_;
  bool rounds_up_;
};

}  // namespace gs
