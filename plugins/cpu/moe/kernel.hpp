// The kernel of com.microsoft.MoE and QMoE.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddMoeKernel(OperatorSet& set);

}  // namespace gs::cpu
