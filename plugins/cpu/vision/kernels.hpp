// The kernels of the operators on images.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddConvKernels(OperatorSet& set);
void AddImageNormKernels(OperatorSet& set);
void AddPlainWindowKernels(OperatorSet& set);
void AddPoolKernels(OperatorSet& set);
void AddResizeKernels(OperatorSet& set);
void AddSamplingKernels(OperatorSet& set);

inline void AddVisionKernels(OperatorSet& set) {
  AddConvKernels(set);
  AddImageNormKernels(set);
  AddPlainWindowKernels(set);
  AddPoolKernels(set);
  AddResizeKernels(set);
  AddSamplingKernels(set);
}

}  // namespace gs::cpu
