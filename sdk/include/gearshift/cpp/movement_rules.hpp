// The rules of padding and of selection that both an operator's shape function and its kernels
// need.
#pragma once

#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "gearshift/cpp/shape_rules.hpp"

namespace gs {

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

// What becomes of one axis: `kept` elements from `first` on, behind `before` new ones.
struct PaddedAxis {
  int64_t first = 0;
  int64_t kept = 0;
  int64_t before = 0;
  int64_t size = GS_UNKNOWN_SIZE;
};

using PaddedAxes = std::array<PaddedAxis, GS_MAX_RANK>;

// A negative amount removes elements, and does so before any are added.
inline PaddedAxis PadAxis(int64_t size, int64_t before, int64_t after) {
  constexpr auto kLimit = static_cast<int64_t>(kMaxTensorBytes);
  Require(std::min(before, after) >= -kLimit && std::max(before, after) <= kLimit, "the pads ",
          before, " and ", after, " are too large");
  if (size < 0) return {.size = before + after == 0 ? size : GS_UNKNOWN_SIZE};
  const int64_t padded = size + before + after;
  Require(padded >= 0, "the pads ", before, " and ", after, " remove more than a size of ", size);
  const int64_t first = std::max<int64_t>(-before, 0);
  return {.first = std::min(first, size),
          .kept = std::max<int64_t>(size - first + std::min<int64_t>(after, 0), 0),
          .before = std::clamp<int64_t>(before, 0, padded),
          .size = padded};
}

class PadRule {
 public:
  static constexpr int64_t kInputsSinceOpset = 11;

  explicit PadRule(Node node) : mode_(ModeNamed(node.String("mode", "constant"))) {
    const std::span<const int64_t> pads = node.Ints("pads");
    Require(pads.size() <= listed_.size(), "pads has ", pads.size(), " entries");
    std::copy(pads.begin(), pads.end(), listed_.begin());
    listed_count_ = pads.size();
  }

  PadMode mode() const { return mode_; }

  // One entry for each axis of the input.
  PaddedAxes Axes(Node node) const {
    const gs_shape& shape = node.input(0).shape;
    const IntList axes = IntList::OfInput(node, 3);
    PaddedAxes result;
    if (!axes.known()) return result;
    const bool has_axes = node.HasInput(3);
    const AxisSet named = has_axes ? ResolveAxes(axes.values(), shape.rank) : AxisSet().set();
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      if (!named[axis]) result[axis] = PadAxis(shape.sizes[axis], 0, 0);
    }
    if (node.HasInput(1) && !node.HasValue(1)) return result;

    const std::span<const int64_t> pads = node.HasInput(1)
                                              ? Elements<const int64_t>(node.input(1))
                                              : std::span(listed_).first(listed_count_);
    const size_t count = has_axes ? axes.values().size() : shape.rank;
    Require(pads.size() == 2 * count, "pads has ", pads.size(), " entries for ", count, " axes");
    for (size_t i = 0; i < count; ++i) {
      const size_t axis = has_axes ? ResolveAxis(axes.values()[i], shape.rank) : i;
      result[axis] = PadAxis(shape.sizes[axis], pads[i], pads[count + i]);
    }
    return result;
  }

 private:
  static PadMode ModeNamed(std::string_view name) {
    if (name == "constant") return PadMode::kConstant;
    if (name == "reflect") return PadMode::kReflect;
    if (name == "edge") return PadMode::kEdge;
    Require(name == "wrap", "mode is '", name, "', not constant, reflect, edge or wrap");
    return PadMode::kWrap;
  }

  PadMode mode_;
  size_t listed_count_ = 0;
  std::array<int64_t, size_t{2} * GS_MAX_RANK> listed_{};
};

// Reads the elements of any type as integers that compare as they do. The two zeros of a float are
// one, and so are all NaNs, which come last.
class ElementKeys {
 public:
  explicit ElementKeys(const gs_tensor& tensor)
      : data_(Data<const std::byte>(tensor)),
        type_(tensor.type),
        bytes_(ElementBytes(tensor.type)),
        count_(ElementCount(tensor.shape)),
        sign_(uint64_t{1} << (8 * bytes_ - 1)),
        infinity_(InfinityOf(tensor.type)) {}

  size_t size() const { return count_; }

  bool IsZero(size_t i) const { return (Bits(i) & (infinity_ != 0 ? ~sign_ : UINT64_MAX)) == 0; }

  // Among the first `limit`.
  size_t CountNonZero(size_t limit = SIZE_MAX) const {
    size_t found = 0;
    for (size_t i = 0; i < std::min(count_, limit); ++i) found += IsZero(i) ? 0 : 1;
    return found;
  }

  uint64_t operator[](size_t i) const {
    const uint64_t bits = Bits(i);
    if (infinity_ != 0) {
      const uint64_t magnitude = bits & ~sign_;
      if (magnitude > infinity_) return UINT64_MAX;
      return bits == magnitude ? sign_ + magnitude : sign_ - magnitude;
    }
    const bool is_signed =
        type_ == GS_INT8 || type_ == GS_INT16 || type_ == GS_INT32 || type_ == GS_INT64;
    return is_signed ? bits ^ sign_ : bits;
  }

 private:
  // 0 for a type that has none.
  static constexpr uint64_t InfinityOf(gs_type type) {
    switch (type) {
      case GS_FLOAT16: return 0x7c00;
      case GS_BFLOAT16: return 0x7f80;
      case GS_FLOAT32: return 0x7f80'0000;
      case GS_FLOAT64: return 0x7ff0'0000'0000'0000;
      default: return 0;
    }
  }

  template <typename Word>
  uint64_t Load(size_t i) const {
    Word word;
    std::memcpy(&word, data_ + i * sizeof(Word), sizeof(Word));
    return word;
  }

  uint64_t Bits(size_t i) const {
    switch (bytes_) {
      case 1: return Load<uint8_t>(i);
      case 2: return Load<uint16_t>(i);
      case 4: return Load<uint32_t>(i);
      default: return Load<uint64_t>(i);
    }
  }

  const std::byte* data_;
  gs_type type_;
  size_t bytes_;
  size_t count_;
  uint64_t sign_;
  uint64_t infinity_;
};

// Compress and Unique choose among the slices of input 0 along an axis or, without the attribute,
// among its elements.
class SliceChoice {
 public:
  // The input as [outer, count, inner], of which `count` are the slices.
  struct Layout {
    size_t outer;
    size_t count;
    size_t inner;
  };

  // The slices in ascending order, equal ones as they came, and where each run of equal ones
  // starts. A last entry closes the last run.
  struct Runs {
    std::vector<size_t> order;
    std::vector<size_t> starts;
  };

  explicit SliceChoice(Node node) : has_axis_(node.Has("axis")), axis_(node.Int("axis", 0)) {}

  // Negative if only a run can tell.
  int64_t SliceCount(const gs_shape& shape) const {
    if (has_axis_) return shape.sizes[ResolveAxis(axis_, shape.rank)];
    return IsStatic(shape) ? static_cast<int64_t>(ElementCount(shape)) : GS_UNKNOWN_SIZE;
  }

  gs_shape ShapeOfChosen(gs_shape shape, int64_t chosen) const {
    if (!has_axis_) return MakeShape({chosen});
    shape.sizes[ResolveAxis(axis_, shape.rank)] = chosen;
    return shape;
  }

  Layout LayoutOf(const gs_shape& shape) const {
    if (!has_axis_) return {1, ElementCount(shape), 1};
    const size_t axis = ResolveAxis(axis_, shape.rank);
    return {ElementCount(shape, 0, axis), ElementCount(shape, axis, axis + 1),
            ElementCount(shape, axis + 1)};
  }

  Runs RunsOfEqual(const gs_tensor& tensor) const {
    const Layout layout = LayoutOf(tensor.shape);
    const size_t width = layout.outer * layout.inner;
    // They take no bytes in a model, but some here.
    constexpr size_t kMaxEmptySlices = size_t{1} << 20;
    RequireSupport(width > 0 || layout.count <= kMaxEmptySlices, "it compares at most ",
                   kMaxEmptySlices, " empty slices, not ", layout.count);
    const ElementKeys elements(tensor);
    std::vector<uint64_t> keys(elements.size());  // Slice by slice.
    for (size_t i = 0; i < keys.size(); ++i) {
      const size_t row = i / layout.inner;
      keys[row % layout.count * width + row / layout.count * layout.inner + i % layout.inner] =
          elements[i];
    }
    const auto less = [&](size_t a, size_t b) {
      if (width == 1) return keys[a] < keys[b];
      return std::ranges::lexicographical_compare(std::span(keys).subspan(a * width, width),
                                                  std::span(keys).subspan(b * width, width));
    };

    Runs runs{.order = std::vector<size_t>(layout.count)};
    std::iota(runs.order.begin(), runs.order.end(), 0);
    std::ranges::sort(runs.order,
                      [&](size_t a, size_t b) { return less(a, b) || (!less(b, a) && a < b); });
    for (size_t i = 0; i < layout.count; ++i) {
      if (i == 0 || less(runs.order[i - 1], runs.order[i])) runs.starts.push_back(i);
    }
    runs.starts.push_back(layout.count);
    return runs;
  }

 private:
  bool has_axis_;
  int64_t axis_;
};

}  // namespace gs
