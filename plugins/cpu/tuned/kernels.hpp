// The kernels that a model spends its time in: matrix products, attention, norms and softmax.
#pragma once

#include "attention/kernels.hpp"
#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddFusedActivationKernels(OperatorSet& set);
void AddLinearKernel(OperatorSet& set);
void AddMatMulKernels(OperatorSet& set);
void AddNormKernels(OperatorSet& set);
void AddSoftmaxKernels(OperatorSet& set);

inline void AddTunedKernels(OperatorSet& set) {
  AddAttentionKernels(set);
  AddFusedActivationKernels(set);
  AddLinearKernel(set);
  AddMatMulKernels(set);
  AddNormKernels(set);
  AddSoftmaxKernels(set);
}

}  // namespace gs::cpu
