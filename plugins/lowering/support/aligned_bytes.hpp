// An owned, zeroed buffer that suits any element type.
#pragma once

#include <cstddef>
#include <vector>

#include "gearshift/cpp/rounding.hpp"

namespace gs::lowering {

class AlignedBytes {
 public:
  explicit AlignedBytes(size_t size = 0) : units_(DivideUp(size, kUnit)), size_(size) {}

  std::byte* data() { return reinterpret_cast<std::byte*>(units_.data()); }
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(units_.data()); }
  size_t size() const { return size_; }

 private:
  static constexpr size_t kUnit = alignof(std::max_align_t);
  struct alignas(kUnit) Unit {
    std::byte bytes[kUnit];
  };

  std::vector<Unit> units_;
  size_t size_;
};

}  // namespace gs::lowering
