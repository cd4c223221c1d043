// Numbers sets of input shapes, and finds a run's set with one hash lookup.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "gearshift/tensor.h"

namespace gs::hybrid {

// A hash of every size of every input. Its top bits are the best mixed.
using ShapeKey = uint64_t;
ShapeKey KeyOf(std::span<const gs_tensor> inputs);
ShapeKey KeyOf(std::span<const gs_shape> shapes);

std::vector<gs_shape> ShapesOf(std::span<const gs_tensor> inputs);

// It allocates only when it is made.
class ShapeTable {
 public:
  static constexpr int32_t kNoRow = -1;
  static constexpr size_t kMaxRows = 128;

  ShapeTable(size_t input_count, size_t capacity);

  int32_t Find(std::span<const gs_tensor> inputs) const { return slots_[SlotOf(inputs)]; }

  // Returns kNoRow if the shapes are new and the table is full.
  int32_t FindOrAdd(std::span<const gs_tensor> inputs);

  size_t size() const { return size_; }
  std::span<const gs_shape> shapes() const { return shapes_; }  // Row after row.
  std::span<const gs_shape> row(size_t index) const {
    return shapes().subspan(index * input_count_, input_count_);
  }

 private:
  // The slot that holds these shapes, or else the empty one where they belong.
  size_t SlotOf(std::span<const gs_tensor> inputs) const;

  size_t input_count_;
  size_t capacity_;
  size_t size_ = 0;
  std::vector<gs_shape> shapes_;
  std::array<int16_t, 2 * kMaxRows> slots_;  // At most half full, so probes are short and end.
};

}  // namespace gs::hybrid
