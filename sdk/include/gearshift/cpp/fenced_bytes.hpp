// Memory for a kernel under test, which tells afterwards whether the kernel kept within it.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "gearshift/backend.h"
#include "gearshift/cpp/error.hpp"

namespace gs {

// Aligned bytes, with more on both sides that nobody may touch.
class FencedBytes {
 public:
  explicit FencedBytes(size_t count, char filling = 0)
      : count_(count),
        fence_lines_(std::clamp(count, kLeastFenceBytes, kMostFenceBytes) / sizeof(Line)),
        lines_(count / sizeof(Line) + 1 + 2 * fence_lines_) {
    std::memset(lines_.data(), kFence, lines_.size() * sizeof(Line));
    std::memset(data(), filling, count);
  }

  char* data() { return lines_[fence_lines_].bytes; }

  // Throws if a fence was touched. `what` ends the sentence "it wrote beyond ...".
  std::string_view Content(std::string_view what) const {
    const std::string_view all(lines_[0].bytes, lines_.size() * sizeof(Line));
    const size_t start = fence_lines_ * sizeof(Line);
    if (!IsFence(all.substr(0, start))) Fail(GS_FAILED, "it wrote before the start of ", what);
    if (!IsFence(all.substr(start + count_))) {
      Fail(GS_FAILED, "it wrote beyond the ", count_, " bytes of ", what);
    }
    return all.substr(start, count_);
  }

 private:
  static constexpr char kFence = 0x5A;
  static constexpr size_t kLeastFenceBytes = size_t{4} << 10;
  static constexpr size_t kMostFenceBytes = size_t{1} << 20;

  struct alignas(GS_BLOCK_ALIGNMENT) Line {
    char bytes[GS_BLOCK_ALIGNMENT];
  };

  static bool IsFence(std::string_view bytes) {
    return bytes[0] == kFence && bytes.substr(1) == bytes.substr(0, bytes.size() - 1);
  }

  size_t count_;
  size_t fence_lines_;
  std::vector<Line> lines_;
};

}  // namespace gs
