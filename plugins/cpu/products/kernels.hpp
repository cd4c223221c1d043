// The kernels of matrix products.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddBlockKernels(OperatorSet& set);
void AddIntegerProductKernels(OperatorSet& set);
void AddLinearKernel(OperatorSet& set);
void AddMatMulKernels(OperatorSet& set);
void AddWideMatMulKernels(OperatorSet& set);

inline void AddProductKernels(OperatorSet& set) {
  AddBlockKernels(set);
  AddIntegerProductKernels(set);
  AddLinearKernel(set);
  AddMatMulKernels(set);
  AddWideMatMulKernels(set);
}

}  // namespace gs::cpu
