// The rules of Resize and NonMaxSuppression, for their shape functions and their kernels.
#pragma once

#include <cmath>
#include <vector>

#include "gearshift/cpp/shape_rules.hpp"

namespace gs {

// The position of a string attribute's value among the names, of which the first is the default.
template <typename Choice>
Choice ReadChoice(Node node, std::string_view attribute,
                  std::initializer_list<std::string_view> names) {
  const std::string_view name = node.String(attribute, *names.begin());
  const auto* found = std::find(names.begin(), names.end(), name);
  RequireSupport(found != names.end(), attribute, " '", name, "' is not supported");
  return static_cast<Choice>(found - names.begin());
}

struct ResizedAxis {
  int64_t from = 0;
  int64_t to = 0;
  float scale = 1;
  float length = 0;  // from * scale, before it is rounded.
  float start = 0;   // The region of interest, as shares of the axis.
  float stop = 1;
};

using ResizedAxes = std::array<ResizedAxis, GS_MAX_RANK>;

// For Resize and Upsample.
class ResizeRule {
 public:
  static constexpr size_t kSizesInput = 3;

  explicit ResizeRule(Node node)
      : axes_(node.Ints("axes")),
        is_early_(node.op() == "Upsample" || node.opset() < 11),
        crops_(node.String("coordinate_transformation_mode", "") == "tf_crop_and_resize"),
        policy_(ReadChoice<Policy>(node, "keep_aspect_ratio_policy",
                                   {"stretch", "not_larger", "not_smaller"})) {}

  // These versions take nothing but scales.
  bool is_early() const { return is_early_; }

  static bool HasList(Node node, size_t input) {
    return node.HasInput(input) && SizeFromEnd(node.input(input).shape, 1) != 0;
  }

  // Sizes that only a run can tell are negative.
  ResizedAxes Axes(Node node) const {
    const gs_shape& x = node.input(0).shape;
    ResolveAxes(axes_.values(), x.rank);
    ResizedAxes axes;
    for (size_t i = 0; i < x.rank; ++i) axes[i] = {x.sizes[i], x.sizes[i]};
    const size_t scales = is_early_ ? 1 : 2;
    if (HasList(node, kSizesInput)) {
      Require(!HasList(node, scales) || !node.HasValue(scales), "it has both scales and sizes");
      FromSizes(node, axes);
    } else {
      FromScales(node, scales, axes);
    }
    const auto region = crops_ ? ReadFloats(node, 1, "roi", 2 * Count(node)) : Floats();
    for (size_t i = 0; i < region.size() / 2; ++i) {
      axes[Axis(node, i)].start = region[i];
      axes[Axis(node, i)].stop = region[i + Count(node)];
    }
    return axes;
  }

 private:
  enum class Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };
  using Floats = std::span<const float>;

  size_t Count(Node node) const {
    return axes_.length() == 0 ? node.input(0).shape.rank : axes_.values().size();
  }

  size_t Axis(Node node, size_t i) const {
    return axes_.length() == 0 ? i : ResolveAxis(axes_.values()[i], node.input(0).shape.rank);
  }

  // Empty if only a run can tell.
  static Floats ReadFloats(Node node, size_t input, const char* name, size_t count) {
    Floats values = node.Floats(name);
    if (!node.Has(name)) {
      Require(node.HasInput(input), "it has no ", name);
      RequireSupport(node.input(input).type == GS_FLOAT32, name, " must be float32");
      if (!node.HasValue(input)) return {};
      values = Elements<const float>(node.input(input));
    }
    Require(values.size() == count, name, " has ", values.size(), " entries, but needs ", count);
    return values;
  }

  static void Scale(float scale, float rounding, ResizedAxis& axis) {
    axis.scale = scale;
    axis.length = static_cast<float>(axis.from) * scale;
    Require(axis.length <= static_cast<float>(kMaxTensorBytes), "a scale of ", scale,
            " is too large");
    if (scale == 1) return;
    axis.to = axis.from < 0 ? GS_UNKNOWN_SIZE : static_cast<int64_t>(axis.length + rounding);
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
    const IntList sizes = IntList::OfInput(node, kSizesInput);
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
  bool is_early_;
  bool crops_;
  Policy policy_;
};

// The boxes that NonMaxSuppression keeps. Their number is the output's size.
class SuppressionRule {
 public:
  using Selection = std::array<int64_t, 3>;  // Image, class and box.

  explicit SuppressionRule(Node node) : centred_(node.Int("center_point_box", 0) != 0) {}

  std::vector<Selection> Select(Node node) const {
    const gs_shape& shape = node.input(1).shape;
    std::vector<Selection> selected;
    if (ElementCount(shape) == 0) return selected;
    for (int64_t image = 0; image < shape.sizes[0]; ++image) {
      const float* boxes = Data<float>(node.input(0)) + image * shape.sizes[2] * 4;
      for (int64_t kind = 0; kind < shape.sizes[1]; ++kind) {
        const float* scores =
            Data<float>(node.input(1)) + (image * shape.sizes[1] + kind) * shape.sizes[2];
        for (const int64_t box : Survivors(node, boxes, scores)) {
          selected.push_back({image, kind, box});
        }
      }
    }
    return selected;
  }

 private:
  std::vector<int64_t> Survivors(Node node, const float* boxes, const float* scores) const {
    const int64_t most = node.HasInput(2) ? *Data<int64_t>(node.input(2)) : 0;
    const float overlap = node.HasInput(3) ? *Data<float>(node.input(3)) : 0;
    Require(overlap >= 0 && overlap <= 1, "iou_threshold is ", overlap, ", outside 0 to 1");
    std::vector<int64_t> candidates;
    for (int64_t box = 0; box < node.input(1).shape.sizes[2]; ++box) {
      if (node.HasInput(4) ? scores[box] > *Data<float>(node.input(4)) : !std::isnan(scores[box])) {
        candidates.push_back(box);
      }
    }
    std::ranges::sort(candidates, {}, [&](int64_t box) { return std::pair(-scores[box], box); });
    std::vector<int64_t> kept;
    for (const int64_t box : candidates) {
      if (std::ssize(kept) >= most) break;
      const auto covers = [&](int64_t other) {
        return Overlap(boxes + box * 4, boxes + other * 4) > overlap;
      };
      if (std::ranges::none_of(kept, covers)) kept.push_back(box);
    }
    return kept;
  }

  std::pair<float, float> Side(const float* box, size_t axis) const {
    if (centred_) return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
    return std::minmax(box[axis], box[axis + 2]);
  }

  // Intersection over union.
  float Overlap(const float* a, const float* b) const {
    float a_area = 1;
    float b_area = 1;
    float shared = 1;
    for (size_t axis = 0; axis < 2; ++axis) {
      const auto [a_low, a_high] = Side(a, axis);
      const auto [b_low, b_high] = Side(b, axis);
      a_area *= a_high - a_low;
      b_area *= b_high - b_low;
      shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
    }
    return shared > 0 ? shared / (a_area + b_area - shared) : 0;
  }

  bool centred_;
};

}  // namespace gs
