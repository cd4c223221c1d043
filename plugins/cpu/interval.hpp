// Arithmetic for cutting work into parts.
#pragma once

#include <algorithm>
#include <cstddef>

#include "gearshift/cpp/rounding.hpp"

namespace gs::cpu {

struct Interval {
  size_t begin;
  size_t end;

  constexpr size_t size() const { return end - begin; }
};

// One of `parts` nearly equal runs of [0, count), which start at multiples of unit.
constexpr Interval PartOf(size_t count, size_t unit, size_t part, size_t parts) {
  if (parts == 1) return {0, count};
  const size_t units = DivideUp(count, unit);
  return {units * part / parts * unit, std::min(count, units * (part + 1) / parts * unit)};
}

}  // namespace gs::cpu
