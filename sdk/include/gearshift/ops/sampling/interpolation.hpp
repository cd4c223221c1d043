// How the pixels around a point count for it.
#pragma once

#include <cstdint>

namespace gs::ops {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };

// The slope of the cubic filter at a distance of 1, unless an attribute gives another.
inline constexpr float kUsualCubicA = -0.75F;

}  // namespace gs::ops
