// Open addressing over whole shapes: a run matches a row only if every size of every input does.
#include "shape_table.hpp"

#include <algorithm>

#include "gearshift/cpp/tensor.hpp"

namespace gs::hybrid {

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
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  uint64_t hash = 0;
  for (const gs_tensor& input : inputs) {
    for (const int64_t size : input.shape)
      hash = (hash + static_cast<uint64_t>(size)) * kGoldenRatio;
  }
  // A product's top byte depends on all of its factors' bits.
  for (size_t slot = (hash >> 56) % slots_.size();; slot = (slot + 1) % slots_.size()) {
    if (slots_[slot] == kNoRow) return slot;
    if (std::ranges::equal(inputs, row(slots_[slot]), {}, &gs_tensor::shape)) return slot;
  }
}

}  // namespace gs::hybrid
