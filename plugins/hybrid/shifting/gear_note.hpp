// What the compile cache keeps of a graph's automatic gears: their shapes. Building a gear on
// weights that are loaded is quicker than reading it back, which would check all those weights.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/tensor.h"

namespace gs::hybrid {

std::string WriteGearNote(std::span<const std::vector<gs_shape>> gears);

// Empty unless this release wrote the note, for so many inputs. The shapes have valid ranks.
std::vector<std::vector<gs_shape>> ReadGearNote(std::string_view note, size_t input_count);

}  // namespace gs::hybrid
