// The indices of the gathers and scatters. Every index is checked before any is used.
#pragma once

#include "gearshift/ops/movement/gather.hpp"
#include "kernels/loop_nest.hpp"

namespace gs::cpu::general {

// The indices, as tuples of `depth` into consecutive axes of the data.
class IndexTuples {
 public:
  IndexTuples(Node node, size_t first_axis, size_t depth)
      : data_(Data<void>(node.input(kIndices))),
        wide_(node.input(kIndices).type == GS_INT64),
        sizes_(node.input(kData).shape.sizes + first_axis, depth),
        first_size_(sizes_[0]),
        count_(ElementCount(node.input(kIndices).shape) / depth) {
    const gs_shape& shape = node.input(kData).shape;
    WithIndices([&](const auto* indices) {
      for (size_t i = 0; i < depth; ++i) {
        const int64_t size = sizes_[i];
        for (size_t at = i, end = count_ * depth; at < end; at += depth) {
          const int64_t index = indices[at];
          if (index >= -size && index < size) [[likely]] {
            continue;
          }
          Fail(GS_OUT_OF_RANGE, "index ", index, " is out of range: axis ", first_axis + i, " of ",
               shape, size > 0 ? StrCat(" allows ", -size, " to ", size - 1) : " is empty");
        }
      }
    });
  }

  size_t count() const { return count_; }

  // The tuple's place among all that those axes hold, in row-major order.
  size_t Position(size_t tuple) const {
    const int64_t first = Index(tuple * sizes_.size());
    int64_t position = first < 0 ? first + first_size_ : first;
    for (size_t i = 1; i < sizes_.size(); ++i) {
      const int64_t index = Index(tuple * sizes_.size() + i);
      position = position * sizes_[i] + (index < 0 ? index + sizes_[i] : index);
    }
    return static_cast<size_t>(position);
  }

  // Calls visit(a function that is Position), which for lone indices decides nothing at each.
  template <typename Visit>
  void WithPositions(const Visit& visit) const {
    if (sizes_.size() > 1) return visit([*this](size_t tuple) { return Position(tuple); });
    WithIndices([&](const auto* indices) {
      visit([indices, size = first_size_](size_t at) {
        return static_cast<size_t>(indices[at] < 0 ? indices[at] + size : indices[at]);
      });
    });
  }

 private:
  using enum ops::Indexed::Input;

  template <typename Visit>
  void WithIndices(const Visit& visit) const {
    wide_ ? visit(static_cast<const int64_t*>(data_)) : visit(static_cast<const int32_t*>(data_));
  }

  int64_t Index(size_t i) const {
    return wide_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
  }

  const void* data_;
  bool wide_;
  std::span<const int64_t> sizes_;
  int64_t first_size_;
  size_t count_;
};

// Over the indices of GatherElements or ScatterElements, with the data as operand 0. The walk stays
// at index 0 of the indexed axis.
inline LoopNest WalkOfElementIndices(Node node, size_t indexed) {
  using enum ops::Indexed::Input;
  const gs_shape& shape = node.input(kIndices).shape;
  LoopNest nest;
  for (size_t axis = shape.rank; axis-- > 0;) {
    nest.AddOuterAxis(shape.sizes[axis],
                      {axis == indexed ? 0 : StrideOf(node.input(kData).shape, axis)});
  }
  return nest;
}

}  // namespace gs::cpu::general
