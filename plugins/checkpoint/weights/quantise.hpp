// Writes weights in a block format.
#pragma once

#include <cstddef>
#include <span>

#include "gearshift/ops/quantisation/block_format.hpp"

namespace gs::checkpoint {

// `values` are whole blocks of a float format, Q8_0, Q5_0, Q4_0, Q6_K, Q5_K or Q4_K.
void Quantise(const BlockFormat& format, std::span<const float> values, std::byte* out);

}  // namespace gs::checkpoint
