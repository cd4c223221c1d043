// The kernels of quantised models, apart from those that tuned/linear.cpp and moe/ cover.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddConversionKernels(OperatorSet& set);
void AddIntegerProductKernels(OperatorSet& set);

inline void AddQuantisedKernels(OperatorSet& set) {
  AddConversionKernels(set);
  AddIntegerProductKernels(set);
}

}  // namespace gs::cpu
