// The kernels of attention, and of what else mixes a sequence's tokens or marks their places.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddFusedAttentionKernel(OperatorSet& set);
void AddGroupQueryKernel(OperatorSet& set);
void AddMultiHeadKernels(OperatorSet& set);
void AddPackedKernels(OperatorSet& set);
void AddPagedAttentionKernel(OperatorSet& set);
void AddRecurrentKernels(OperatorSet& set);
void AddRotaryHeadsKernel(OperatorSet& set);
void AddRotaryKernels(OperatorSet& set);
void AddStandardAttentionKernel(OperatorSet& set);

inline void AddAttentionKernels(OperatorSet& set) {
  AddFusedAttentionKernel(set);
  AddGroupQueryKernel(set);
  AddMultiHeadKernels(set);
  AddPackedKernels(set);
  AddPagedAttentionKernel(set);
  AddRecurrentKernels(set);
  AddRotaryHeadsKernel(set);
  AddRotaryKernels(set);
  AddStandardAttentionKernel(set);
}

}  // namespace gs::cpu
