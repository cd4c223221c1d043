// What the operating system says about the processors that this process may use.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace gs::cpu {

inline constexpr size_t kCacheLineBytes = 64;

// One core's data caches. The defaults are small enough for any current processor.
struct Caches {
  size_t level1_bytes = size_t{32} << 10;
  size_t level2_bytes = size_t{256} << 10;
};

Caches DetectCaches();

// The size of the affinity mask, or the control groups' quota if that is less.
size_t UsableProcessorCount();

// The tightest CPU quota of this process's control group and its ancestors, rounded up to whole
// processors. It reads versions 1 and 2, from the /proc and /sys that are under root.
std::optional<size_t> ProcessorQuota(const std::string& root = "");

}  // namespace gs::cpu
