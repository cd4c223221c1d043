// Rounds a tensor to uint8 over its own range, as DynamicQuantizeLinear does.
#pragma once

#include "products/narrow/routines.hpp"

namespace gs::cpu {

inline constexpr size_t kConversionsPerThread = size_t{1} << 13;

Rounding QuantiseDynamically(Device& device, std::span<const float> values, uint8_t* to);

}  // namespace gs::cpu
