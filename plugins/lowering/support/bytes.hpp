// Bytes in memory, and their place in a file.
#pragma once

#include <cstddef>
#include <span>

namespace gs::lowering {

using Bytes = std::span<const std::byte>;

struct Extent {
  size_t offset = 0;
  size_t size = 0;

  size_t end() const { return offset + size; }
};

}  // namespace gs::lowering
