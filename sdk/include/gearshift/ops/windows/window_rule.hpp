// The attributes that place a window on an image.
#pragma once

#include "gearshift/ops/lists.hpp"
#include "gearshift/ops/windows/window.hpp"

namespace gs {

// Which of them an operator has, besides strides and pads.
struct WindowAttributes {
  bool kernel = true;
  bool requires_kernel = false;
  bool dilations = true;
  bool auto_pad = true;
  bool ceil_mode = false;
  bool output = false;  // output_padding and output_shape.
};

class WindowRule {
 public:
  WindowRule() = default;

  WindowRule(ops::Attributes given, WindowAttributes has) : strides_(given.Ints("strides")) {
    if (has.kernel) kernel_ = IntList(given.Ints("kernel_shape", has.requires_kernel));
    if (has.dilations) dilations_ = IntList(given.Ints("dilations"));
    if (has.auto_pad) padding_ = ReadPadding(given.String("auto_pad", "NOTSET"));
    if (has.ceil_mode) rounds_up_ = given.Flag("ceil_mode");
    if (has.output) {
      output_padding_ = IntList(given.Ints("output_padding"));
      output_shape_ = IntList(given.Ints("output_shape"));
    }
    const std::span<const int64_t> pads = given.Ints("pads");
    Require(pads.size() % 2 == 0, "pads has ", pads.size(), " entries, but needs two to an axis");
    if (padding_ != Padding::kGiven) return;
    pads_before_ = IntList(pads.first(pads.size() / 2));
    pads_after_ = IntList(pads.last(pads.size() / 2));
  }

  // Empty if the node leaves it to the weights.
  gs_shape kernel() const { return MakeShape(kernel_.values()); }

  // True if it neither strides nor dilates.
  bool IsDense() const {
    const auto is_one = [](int64_t value) { return value == 1; };
    return std::ranges::all_of(strides_.values(), is_one) &&
           std::ranges::all_of(dilations_.values(), is_one);
  }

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
  Padding padding_ = Padding::kGiven;
  bool rounds_up_ = false;
};

}  // namespace gs
