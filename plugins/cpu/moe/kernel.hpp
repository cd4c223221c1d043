// The kernel of com.microsoft.MoE and QMoE, and of gearshift.BlockMoE.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddMoeKernel(OperatorSet& set);

}  // namespace gs::cpu
