// Counts in whole units.
#pragma once

#include <cstddef>

namespace gs {

constexpr size_t DivideUp(size_t count, size_t unit) { return (count + unit - 1) / unit; }
constexpr size_t RoundUp(size_t count, size_t unit) { return DivideUp(count, unit) * unit; }

}  // namespace gs
