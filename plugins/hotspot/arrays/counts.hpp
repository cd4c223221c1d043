// The range of a count.
#pragma once

#include <cstdint>

namespace gs::hotspot {

// Load is kept in doubles, which hold every whole number up to this one.
inline constexpr uint64_t kMaxCount = uint64_t{1} << 53;

}  // namespace gs::hotspot
