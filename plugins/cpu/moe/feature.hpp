// The table of experts.cpu.
#pragma once

#include "gearshift/experts.h"

namespace gs::cpu {

const gs_experts& ExpertsTable();

}  // namespace gs::cpu
