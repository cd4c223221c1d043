// The kernels that a model spends its time in: matrix products, attention, norms and softmax.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddTunedKernels(OperatorSet& set);

}  // namespace gs::cpu
