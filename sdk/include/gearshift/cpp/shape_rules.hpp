// The rules of ONNX that both an operator's shape function and its kernels need. The classes are
// plain data that read their attributes once, and all accept sizes that are not known yet.
#pragma once

#include <array>
#include <bitset>
#include <optional>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/cpp/node.hpp"

namespace gs {

// At most one integer per axis, such as a shape, axes or steps.
class IntList {
 public:
  IntList() = default;

  explicit IntList(std::span<const int64_t> values) : IntList(std::ssize(values)) {
    std::copy(values.begin(), values.end(), items_.begin());
  }

  // Empty if the model omits this value input.
  static IntList OfInput(Node node, size_t input) {
    if (!node.HasInput(input)) return {};
    const gs_tensor& tensor = node.input(input);
    Require(tensor.shape.rank <= 1 && (tensor.type == GS_INT64 || tensor.type == GS_INT32),
            "input ", input, " must be a list of integers, not ", TypeName(tensor.type),
            tensor.shape);
    IntList list(SizeFromEnd(tensor.shape, 1));
    list.known_ = node.HasValue(input);
    for (size_t i = 0; i < list.values().size(); ++i) {
      list.items_[i] =
          tensor.type == GS_INT64 ? Data<int64_t>(tensor)[i] : Data<int32_t>(tensor)[i];
    }
    return list;
  }

  // At load the values may be unknown, and even their number, which is then negative.
  bool known() const { return known_; }
  int64_t length() const { return length_; }
  std::span<const int64_t> values() const {
    return {items_.data(), known_ ? static_cast<size_t>(length_) : 0};
  }

 private:
  explicit IntList(int64_t length) : length_(length) {
    RequireSupport(length <= GS_MAX_RANK, "a list has ", length,
                   " entries, but a tensor may have at most ", GS_MAX_RANK, " axes");
  }

  std::array<int64_t, GS_MAX_RANK> items_{};
  int64_t length_ = 0;
  bool known_ = true;
};

// A list that was an attribute until some opset, and is an input since.
class ListArgument {
 public:
  ListArgument(Node node, std::string_view name, size_t input, int64_t input_since_opset)
      : attribute_(node.Ints(name)), input_(input), is_input_(node.opset() >= input_since_opset) {
    Require(is_input_ ? !node.Has(name) : !node.HasInput(input), name, " must be an ",
            is_input_ ? "input" : "attribute", " in opset ", node.opset());
  }

  IntList Read(Node node) const { return is_input_ ? IntList::OfInput(node, input_) : attribute_; }

 private:
  IntList attribute_;
  size_t input_;
  bool is_input_;
};

using AxisSet = std::bitset<GS_MAX_RANK>;

inline AxisSet ResolveAxes(std::span<const int64_t> axes, size_t rank) {
  AxisSet set;
  for (const int64_t axis : axes) {
    const size_t resolved = ResolveAxis(axis, rank);
    Require(!set[resolved], "axis ", axis, " is named twice");
    set[resolved] = true;
  }
  return set;
}

// The axes that a Reduce operator sums over.
class ReduceRule {
 public:
  explicit ReduceRule(Node node)
      : axes_(node, "axes", 1, node.op() == "ReduceSum" ? 13 : 18),
        empty_means_none_(node.Int("noop_with_empty_axes", 0) != 0) {}

  IntList List(Node node) const { return axes_.Read(node); }

  // Nothing if only a run can tell.
  std::optional<AxisSet> Axes(Node node) const {
    const IntList list = List(node);
    if (!list.known()) return std::nullopt;
    if (list.length() == 0 && !empty_means_none_) return AxisSet().set();
    return ResolveAxes(list.values(), node.input(0).shape.rank);
  }

 private:
  ListArgument axes_;
  bool empty_means_none_;
};

// What Slice takes from one axis: count elements, step apart.
struct SliceRange {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = GS_UNKNOWN_SIZE;
};

inline SliceRange ClampSlice(int64_t size, int64_t start, int64_t stop, int64_t step) {
  Require(step != 0, "a step is 0");
  const bool takes_all = start == 0 && step == 1 && stop >= static_cast<int64_t>(kMaxTensorBytes);
  if (size == 0 || (size < 0 && takes_all)) return {.count = size};
  if (size < 0) return {};

  const auto clamp = [size](int64_t index, int64_t low, int64_t high) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  // A longer step takes the same one element, and would overflow strides.
  step = std::clamp(step, -size, size);
  start = clamp(start, 0, step > 0 ? size : size - 1);
  const int64_t distance =
      step > 0 ? clamp(stop, 0, size) - start : start - clamp(stop, -1, size - 1);
  return {start, step, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

class SliceRule {
 public:
  explicit SliceRule(Node node)
      : starts_(node, "starts", 1, kInputsSinceOpset),
        stops_(node, "ends", 2, kInputsSinceOpset),
        axes_(node, "axes", 3, kInputsSinceOpset) {}

  // One range for each axis of the input.
  std::array<SliceRange, GS_MAX_RANK> Ranges(Node node) const {
    const gs_shape& shape = node.input(0).shape;
    const IntList starts = starts_.Read(node);
    const IntList stops = stops_.Read(node);
    const IntList axes = axes_.Read(node);
    const IntList steps = IntList::OfInput(node, 4);
    const auto fits = [&](const IntList& list) {
      return MayBeEqual(list.length(), starts.length());
    };
    const bool has_axes = axes.length() != 0;
    const bool has_steps = steps.length() != 0;
    Require(fits(stops) && (!has_axes || fits(axes)) && (!has_steps || fits(steps)),
            "starts, ends, axes and steps have ", starts.length(), ", ", stops.length(), ", ",
            axes.length(), " and ", steps.length(), " entries");

    std::array<SliceRange, GS_MAX_RANK> ranges;
    if (!axes.known() || starts.length() < 0) return ranges;
    ResolveAxes(axes.values(), shape.rank);
    for (size_t axis = 0; axis < shape.rank; ++axis) ranges[axis].count = shape.sizes[axis];

    const bool known = starts.known() && stops.known() && steps.known();
    for (int64_t i = 0; i < starts.length(); ++i) {
      const size_t axis = ResolveAxis(has_axes ? axes.values()[i] : i, shape.rank);
      ranges[axis] = known ? ClampSlice(shape.sizes[axis], starts.values()[i], stops.values()[i],
                                        has_steps ? steps.values()[i] : 1)
                           : SliceRange{};
    }
    return ranges;
  }

 private:
  static constexpr int64_t kInputsSinceOpset = 10;

  ListArgument starts_;
  ListArgument stops_;
  ListArgument axes_;
};

// The order of a Transpose. An absent attribute reverses the axes.
class Permutation {
 public:
  Permutation(Node node, std::string_view attribute) : order_(node.Ints(attribute)) {
    const auto order = order_.values();
    Require(std::all_of(order.begin(), order.end(), [](int64_t axis) { return axis >= 0; }),
            attribute, " holds a negative axis");
    WithContext([&] { ResolveAxes(order, order.size()); }, attribute);
  }

  // The input axis that becomes this output axis.
  size_t Source(size_t axis, size_t rank) const {
    return order_.length() == 0 ? rank - 1 - axis : static_cast<size_t>(order_.values()[axis]);
  }

  gs_shape Apply(const gs_shape& shape) const {
    Require(order_.length() == 0 || order_.values().size() == shape.rank, "a permutation of ",
            order_.length(), " axes does not fit shape ", shape);
    gs_shape result = shape;
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      result.sizes[axis] = shape.sizes[Source(axis, shape.rank)];
    }
    return result;
  }

 private:
  IntList order_;
};

// The sizes that the Shape operator reports.
class ShapeWindow {
 public:
  explicit ShapeWindow(Node node)
      : start_(node.Int("start", 0)), stop_(node.Int("end", GS_MAX_RANK)) {}

  std::span<const int64_t> Of(const gs_shape& shape) const {
    const SliceRange range = ClampSlice(static_cast<int64_t>(shape.rank), start_, stop_, 1);
    return {shape.sizes + range.start, static_cast<size_t>(range.count)};
  }

 private:
  int64_t start_;
  int64_t stop_;
};

// The axes from first up to last.
inline gs_shape SubShape(const gs_shape& shape, size_t first, size_t last) {
  return MakeShape(std::span(shape.sizes + first, shape.sizes + last));
}

// The axes of a MatMul operand that lie before its matrices.
inline gs_shape BatchShape(const gs_shape& shape) {
  return SubShape(shape, 0, std::max<size_t>(shape.rank, 2) - 2);
}

// A vector on the left is one row, one on the right is one column, and batches broadcast.
inline gs_shape MatMulShape(const gs_shape& a, const gs_shape& b) {
  Require(a.rank > 0 && b.rank > 0 &&
              MayBeEqual(SizeFromEnd(a, 1), SizeFromEnd(b, std::min<size_t>(b.rank, 2))),
          "shapes ", a, " and ", b, " cannot be multiplied");
  gs_shape result = a;
  result.rank = a.rank - std::min<size_t>(a.rank, 2);
  if (b.rank > 2) {
    result = WithContext([&] { return Broadcast(result, BatchShape(b)); }, "the batches of ", a,
                         " and ", b);
  }
  if (a.rank > 1) Append(result, SizeFromEnd(a, 2));
  if (b.rank > 1) Append(result, SizeFromEnd(b, 1));
  return result;
}

}  // namespace gs
