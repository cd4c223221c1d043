// Ranks that allocate in the same order get the same virtual addresses.
#pragma once

#include "aicpu/address.hpp"
#include "aicpu/fault.hpp"
#include "comm/fabric.hpp"

namespace gs::distributed {

enum class WindowType : uint64_t { kData = 0, kStatus = 1 };

class WindowAllocator {
 public:
  static constexpr size_t kUnit = 512;

  WindowAllocator(WindowType type, size_t bytes) : type_(type), bytes_(bytes / kUnit * kUnit) {}

  size_t bytes() const { return bytes_; }
  size_t bytes_left() const { return bytes_ - used_; }

  // Returns a virtual address.
  uint64_t Allocate(size_t bytes, size_t tile_count = 0) {
    Ensure(bytes <= bytes_left(), FaultKind::kWindowOverflow, "a buffer of ", bytes,
           " bytes does not fit at byte ", used_, ", window has ", bytes_);
    const size_t offset = std::exchange(used_, used_ + RoundUp(bytes, kUnit));
    return EncodeAddress(
        {.offset = offset, .max_tile_num = tile_count, .mem_type = static_cast<uint64_t>(type_)});
  }

 private:
  WindowType type_;
  size_t bytes_;
  size_t used_ = 0;
};

}  // namespace gs::distributed
