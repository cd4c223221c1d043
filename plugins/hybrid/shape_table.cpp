// Open addressing over whole shapes: a run matches a row only if every size of every input does.
#include "shape_table.hpp"

#include <algorithm>
#include <numeric>

#include "gearshift/cpp/tensor.hpp"

namespace gs::hybrid {
namespace {

ShapeKey Extended(ShapeKey key, const gs_shape& shape) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  key = (key + shape.rank) * kGoldenRatio;
  // Inputs are looked up before they are checked.
  for (const int64_t size : std::span(shape.sizes, std::min<size_t>(shape.rank, GS_MAX_RANK))) {
    key = (key + static_cast<uint64_t>(size)) * kGoldenRatio;
  }
  return key;
}

}  // namespace

ShapeKey KeyOf(std::span<const gs_tensor> inputs) {
  ShapeKey key = 0;
  for (const gs_tensor& input : inputs) key = Extended(key, input.shape);
  return key;
}

ShapeKey KeyOf(std::span<const gs_shape> shapes) {
  return std::accumulate(shapes.begin(), shapes.end(), ShapeKey{0}, Extended);
}

std::vector<gs_shape> ShapesOf(std::span<const gs_tensor> inputs) {
  std::vector<gs_shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &gs_tensor::shape);
  return shapes;
}

ShapeTable::ShapeTable(size_t input_count, size_t capacity)
    : input_count_(input_count), capacity_(std::min(capacity, kMaxRows)) {
  shapes_.reserve(input_count_ * capacity_);
  slots_.fill(kNoRow);
}

int32_t ShapeTable::FindOrAdd(std::span<const gs_tensor> inputs) {
  int16_t& slot = slots_[SlotOf(inputs)];
  if (slot == kNoRow && size_ < capacity_) {
    for (const gs_tensor& input : inputs) shapes_.push_back(input.shape);
    slot = static_cast<int16_t>(size_++);
  }
  return slot;
}

size_t ShapeTable::SlotOf(std::span<const gs_tensor> inputs) const {
  for (size_t slot = (KeyOf(inputs) >> 56) % slots_.size();; slot = (slot + 1) % slots_.size()) {
    if (slots_[slot] == kNoRow) return slot;
    if (std::ranges::equal(inputs, row(slots_[slot]), {}, &gs_tensor::shape)) return slot;
  }
}

}  // namespace gs::hybrid
