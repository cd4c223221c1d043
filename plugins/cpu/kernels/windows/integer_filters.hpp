// The packed form of filters of bytes. They become int8, and so a uint8's zero point loses 128.
#pragma once

#include "kernels/windows/integer_routines.hpp"

namespace gs::cpu {

inline constexpr uint8_t kSignFlip = 128;

// Each group's panels, and then the sum of each filter. Depthwise filters are floats instead.
class IntegerFilters {
 public:
  explicit IntegerFilters(const Filters& sizes)
      : sizes_(sizes), routines_(&IntegerVisionRoutinesFor(sizes.set)) {}

  const Filters& sizes() const { return sizes_; }
  size_t count() const { return sizes_.groups * sizes_.outputs; }
  size_t quads() const { return DivideUp(sizes_.depth(), 4); }

  // Only while a float holds every sum exactly.
  bool is_depthwise() const {
    return sizes_.is_depthwise() && sizes_.taps <= (size_t{1} << 24) / 255 / 255;
  }

  // These count words.
  size_t PanelOffset(size_t group, size_t column) const {
    return (group * RoundUp(sizes_.outputs, routines_->lanes) + column) * quads();
  }
  size_t sums_offset() const { return PanelOffset(sizes_.groups, 0); }
  size_t packed_count() const {
    return is_depthwise() ? sizes_.packed_count() : sums_offset() + count();
  }

  void Pack(Device& device, const gs_tensor& weights, void* packed) const;

 private:
  void PackFilter(const uint8_t* from, uint8_t flip, size_t filter, int32_t* packed) const;

  Filters sizes_;
  const IntegerVisionRoutines* routines_;
};

}  // namespace gs::cpu
