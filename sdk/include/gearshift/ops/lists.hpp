// Short lists of integers from attributes and value inputs: shapes, axes and orders of axes.
#pragma once

#include <array>
#include <bitset>

#include "gearshift/ops/attributes.hpp"
#include "gearshift/ops/shapes.hpp"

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
  ListArgument(ops::Attributes given, std::string_view name, size_t input,
               int64_t input_since_opset)
      : attribute_(given.Ints(name)),
        input_(input),
        is_input_(given.opset() >= input_since_opset),
        has_attribute_(given.Has(name)) {
    Require(!is_input_ || !has_attribute_, name, " must be an input in opset ", given.opset());
  }

  bool is_input() const { return is_input_; }
  const IntList& attribute() const { return attribute_; }
  bool IsGiven(Node node) const { return has_attribute_ || node.HasInput(input_); }

  void Check(Node node, const char* what) const {
    Require(is_input_ || !node.HasInput(input_), what, " must be an attribute in opset ",
            node.opset());
  }

  IntList Read(Node node) const { return is_input_ ? IntList::OfInput(node, input_) : attribute_; }

 private:
  IntList attribute_;
  size_t input_;
  bool is_input_;
  bool has_attribute_;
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

// The order of a Transpose. An absent attribute reverses the axes.
class Permutation {
 public:
  Permutation(ops::Attributes given, std::string_view attribute) : order_(given.Ints(attribute)) {
    const auto order = order_.values();
    Require(std::all_of(order.begin(), order.end(), [](int64_t axis) { return axis >= 0; }),
            attribute, " holds a negative axis");
    WithContext([&] { ResolveAxes(order, order.size()); }, attribute);
  }

  std::span<const int64_t> axes() const { return order_.values(); }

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

}  // namespace gs
