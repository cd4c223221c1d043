#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddAllKernels(OperatorSet& set);

}  // namespace gs::cpu
