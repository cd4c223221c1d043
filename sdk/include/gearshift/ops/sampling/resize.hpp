// Resize, and Upsample, its older name.
#pragma once

#include <cmath>

#include "gearshift/ops/sampling/interpolation.hpp"
#include "gearshift/ops/shape_inputs.hpp"

namespace gs::ops {

struct ResizedAxis {
  int64_t from = 0;
  int64_t to = 0;
  float scale = 1;
  float length = 0;  // from * scale, before it is rounded.
  float start = 0;   // The region of interest, as shares of the axis.
  float stop = 1;
};

using ResizedAxes = std::array<ResizedAxis, GS_MAX_RANK>;

struct Resize {
  // Before opset 11 there are only scales, which take the place of kRegion.
  enum Input : size_t { kX, kRegion, kScales, kSizes };
  static constexpr uint64_t kValueInputs = Inputs({kRegion, kScales, kSizes});

  // From a place in the output to a point in the input.
  enum class Mapping : uint8_t {
    kHalfPixel,
    kSymmetric,
    kPytorch,
    kCorners,
    kAsymmetric,
    kHalfPixelForNearest,
    kCrop
  };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

  explicit Resize(Attributes given)
      : interpolation(
            given.Choice<Interpolation>("mode", {"nearest", "linear", "cubic"}, GS_UNSUPPORTED)),
        is_early(given.op() == "Upsample" || given.opset() < 11) {
    if (given.op() == "Upsample") {
      ReadUpsample(given);
    } else {
      ReadResize(given);
    }
    if (is_early) mapping = Mapping::kAsymmetric;
  }

  void Check(Node node) const { RequireArity(node, 1, is_early ? 1 : 3); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kAllTypes);
    if (HasList(node, kSizes) && node.HasValue(kSizes)) {
      ShapeFromInput(node, kSizes);  // Refuses a negative size.
    }
    const ResizedAxes axes = Axes(node);
    gs_shape y = x.shape;
    for (size_t i = 0; i < y.rank; ++i) y.sizes[i] = axes[i].to;
    node.SetOutput(0, x.type, y);
  }

  // Sizes that only a run can tell are negative.
  ResizedAxes Axes(Node node) const {
    const gs_shape& x = node.input(kX).shape;
    ResolveAxes(axes_.values(), x.rank);
    ResizedAxes axes;
    for (size_t i = 0; i < x.rank; ++i) axes[i] = {x.sizes[i], x.sizes[i]};
    const size_t scales = is_early ? kRegion : kScales;
    if (HasList(node, kSizes)) {
      Require(!HasList(node, scales) || !node.HasValue(scales), "it has both scales and sizes");
      FromSizes(node, axes);
    } else {
      FromScales(node, scales, axes);
    }
    const auto region =
        mapping == Mapping::kCrop ? ReadFloats(node, kRegion, "roi", 2 * Count(node)) : Floats();
    for (size_t i = 0; i < region.size() / 2; ++i) {
      axes[Axis(node, i)].start = region[i];
      axes[Axis(node, i)].stop = region[i + Count(node)];
    }
    return axes;
  }

  Interpolation interpolation;
  Mapping mapping = Mapping::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;
  bool is_early;  // It rounds to the nearest pixel down when growing, and up when shrinking.
  bool antialiases = false;
  bool excludes_outside = false;
  float cubic_a = kUsualCubicA;
  float outside = 0;  // The value of a point beyond the image, with Mapping::kCrop.

 private:
  enum class Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };
  using Floats = std::span<const float>;

  void ReadUpsample(Attributes given) {
    const Floats scales = given.Floats("scales");
    Require(scales.size() <= listed_.size(), "scales has ", scales.size(), " entries");
    std::copy(scales.begin(), scales.end(), listed_.begin());
    listed_count_ = scales.size();
    given.Ignore({"height_scale", "width_scale"});  // Of opset 1.
  }

  void ReadResize(Attributes given) {
    mapping = given.Choice<Mapping>(
        "coordinate_transformation_mode",
        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
         "tf_half_pixel_for_nn", "tf_crop_and_resize"},
        GS_UNSUPPORTED);
    rounding = given.Choice<Rounding>("nearest_mode",
                                      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
                                      GS_UNSUPPORTED);
    policy_ = given.Choice<Policy>("keep_aspect_ratio_policy",
                                   {"stretch", "not_larger", "not_smaller"}, GS_UNSUPPORTED);
    antialiases = given.Flag("antialias");
    excludes_outside = given.Flag("exclude_outside");
    cubic_a = given.Float("cubic_coeff_a", cubic_a);
    outside = given.Float("extrapolation_value", outside);
    axes_ = IntList(given.Ints("axes"));
  }

  static bool HasList(Node node, size_t input) {
    return node.HasInput(input) && SizeFromEnd(node.input(input).shape, 1) != 0;
  }

  size_t Count(Node node) const {
    return axes_.length() == 0 ? node.input(kX).shape.rank : axes_.values().size();
  }

  size_t Axis(Node node, size_t i) const {
    return axes_.length() == 0 ? i : ResolveAxis(axes_.values()[i], node.input(kX).shape.rank);
  }

  // Empty if only a run can tell.
  Floats ReadFloats(Node node, size_t input, const char* name, size_t count) const {
    Floats values = std::span(listed_).first(listed_count_);
    if (values.empty()) {
      Require(node.HasInput(input), "it has no ", name);
      RequireSupport(node.input(input).type == GS_FLOAT32, name, " must be float32");
      if (!node.HasValue(input)) return {};
      values = Elements<const float>(node.input(input));
    }
    Require(values.size() == count, name, " has ", values.size(), " entries, but needs ", count);
    return values;
  }

  static void Scale(float scale, float offset, ResizedAxis& axis) {
    axis.scale = scale;
    axis.length = static_cast<float>(axis.from) * scale;
    Require(axis.length <= static_cast<float>(kMaxTensorBytes), "a scale of ", scale,
            " is too large");
    if (scale == 1) return;
    axis.to = axis.from < 0 ? GS_UNKNOWN_SIZE : static_cast<int64_t>(axis.length + offset);
  }

  void FromScales(Node node, size_t input, ResizedAxes& axes) const {
    const Floats scales = ReadFloats(node, input, "scales", Count(node));
    for (size_t i = 0; i < Count(node); ++i) {
      if (scales.empty()) {
        axes[Axis(node, i)].to = GS_UNKNOWN_SIZE;
        continue;
      }
      Require(scales[i] > 0, "a scale is ", scales[i], ", but must be positive");
      Scale(scales[i], 0, axes[Axis(node, i)]);
    }
  }

  void FromSizes(Node node, ResizedAxes& axes) const {
    const IntList sizes = IntList::OfInput(node, kSizes);
    Require(MayBeEqual(sizes.length(), static_cast<int64_t>(Count(node))), "sizes has ",
            sizes.length(), " entries, but needs ", Count(node));
    bool known = true;
    float common = policy_ == Policy::kNotLarger ? INFINITY : 0;
    for (size_t i = 0; i < Count(node); ++i) {
      ResizedAxis& axis = axes[Axis(node, i)];
      axis.to = sizes.known() ? sizes.values()[i] : GS_UNKNOWN_SIZE;
      Require(axis.from != 0 || axis.to <= 0, "an empty axis cannot grow to ", axis.to);
      known = known && axis.from >= 0 && axis.to >= 0;
      axis.length = static_cast<float>(axis.to);
      if (axis.from > 0) axis.scale = axis.length / static_cast<float>(axis.from);
      common = policy_ == Policy::kNotLarger ? std::min(common, axis.scale)
                                             : std::max(common, axis.scale);
    }
    for (size_t i = 0; policy_ != Policy::kStretch && i < Count(node); ++i) {
      ResizedAxis& axis = axes[Axis(node, i)];
      axis.to = known ? axis.from : GS_UNKNOWN_SIZE;
      if (known) Scale(common, 0.5F, axis);
    }
  }

  IntList axes_;
  Policy policy_ = Policy::kStretch;
  size_t listed_count_ = 0;
  std::array<float, GS_MAX_RANK> listed_{};  // Upsample's scales, before opset 9.
};

}  // namespace gs::ops
