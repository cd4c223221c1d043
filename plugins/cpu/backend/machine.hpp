// What the operating system says about the processor's caches.
#pragma once

#include <cstddef>

namespace gs::cpu {

inline constexpr size_t kCacheLineBytes = 64;

// One core's data caches. The defaults are small enough for any current processor.
struct Caches {
  size_t level1_bytes = size_t{32} << 10;
  size_t level2_bytes = size_t{256} << 10;
};

Caches DetectCaches();

}  // namespace gs::cpu
