// How much a pixel counts for a point at some distance from it.
#pragma once

#include <algorithm>
#include <cmath>

#include "gearshift/ops/sampling/interpolation.hpp"

namespace gs::cpu {

using ops::Interpolation;

// For the linear and the cubic kind.
struct InterpolationFilter {
  float radius() const { return kind == Interpolation::kCubic ? 2 : 1; }

  float Weight(float distance) const {
    const float d = std::abs(distance);
    if (d >= radius()) return 0;
    if (kind == Interpolation::kLinear) return 1 - d;
    if (d <= 1) return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
    return cubic_a * (d - 1) * (d - 2) * (d - 2);
  }

  Interpolation kind;
  float cubic_a = ops::kUsualCubicA;
};

}  // namespace gs::cpu
