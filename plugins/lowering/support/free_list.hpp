// The free ranges of one block of memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace gs::lowering {

// First fit, so the same requests always get the same offsets, and low ones stay warm in cache.
class FreeList {
 public:
  explicit FreeList(size_t bytes) : ranges_{{0, bytes}} {}

  std::optional<size_t> Take(size_t bytes) {
    const auto range = std::ranges::find_if(
        ranges_, [bytes](const Range& free) { return free.end - free.begin >= bytes; });
    if (range == ranges_.end()) return std::nullopt;
    const size_t offset = range->begin;
    range->begin += bytes;
    if (range->begin == range->end) ranges_.erase(range);
    return offset;
  }

  void Return(size_t offset, size_t bytes) {
    const size_t end = offset + bytes;
    const auto next = std::ranges::lower_bound(ranges_, end, {}, &Range::begin);
    const bool joins_previous = next != ranges_.begin() && std::prev(next)->end == offset;
    const bool joins_next = next != ranges_.end() && next->begin == end;
    if (joins_previous) {
      std::prev(next)->end = joins_next ? next->end : end;
      if (joins_next) ranges_.erase(next);
    } else if (joins_next) {
      next->begin = offset;
    } else {
      ranges_.insert(next, {offset, end});
    }
  }

 private:
  struct Range {
    size_t begin;
    size_t end;
  };
  std::vector<Range> ranges_;  // Ascending, and never adjacent.
};

}  // namespace gs::lowering
