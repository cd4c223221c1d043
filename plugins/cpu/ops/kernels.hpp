// The general kernels: element-wise functions, data movement, reductions and generators. They trust
// the counts, types and sizes that their operators' shape functions accepted.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddGeneralKernels(OperatorSet& set);

// Its parts, one to a file.
namespace ops {
void AddAlgebraKernels(OperatorSet& set);
void AddElementwiseKernels(OperatorSet& set);
void AddGatherKernels(OperatorSet& set);
void AddGeneratorKernels(OperatorSet& set);
void AddLineKernels(OperatorSet& set);
void AddMovementKernels(OperatorSet& set);
void AddPaddingKernels(OperatorSet& set);
void AddReductionKernels(OperatorSet& set);
void AddScatterKernels(OperatorSet& set);
void AddSelectionKernels(OperatorSet& set);
}  // namespace ops

}  // namespace gs::cpu
