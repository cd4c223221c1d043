// The kernels apart from products, attention and experts, one function to a file. They trust the
// counts, types and sizes that their operators' shape functions accepted.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::cpu {

void AddCandidatesKernel(OperatorSet& set);
void AddConvKernels(OperatorSet& set);
void AddConversionKernels(OperatorSet& set);
void AddFourierKernels(OperatorSet& set);
void AddFusedActivationKernels(OperatorSet& set);
void AddImageNormKernels(OperatorSet& set);
void AddIntegerConvKernels(OperatorSet& set);
void AddNormKernels(OperatorSet& set);
void AddPoolKernels(OperatorSet& set);
void AddRecurrentCellKernels(OperatorSet& set);
void AddResizeKernels(OperatorSet& set);
void AddSamplingKernels(OperatorSet& set);
void AddSoftmaxKernels(OperatorSet& set);
void AddUnpoolKernels(OperatorSet& set);

// These serve every element type.
namespace general {
void AddAlgebraKernels(OperatorSet& set);
void AddByteArithmeticKernels(OperatorSet& set);
void AddElementwiseKernels(OperatorSet& set);
void AddFilterKernels(OperatorSet& set);
void AddGatherKernels(OperatorSet& set);
void AddGeneratorKernels(OperatorSet& set);
void AddLineKernels(OperatorSet& set);
void AddLossKernel(OperatorSet& set);
void AddMovementKernels(OperatorSet& set);
void AddPaddingKernels(OperatorSet& set);
void AddRandomKernels(OperatorSet& set);
void AddReductionKernels(OperatorSet& set);
void AddScatterKernels(OperatorSet& set);
void AddSelectionKernels(OperatorSet& set);
void AddSequenceKernels(OperatorSet& set);
void AddSmallCastKernels(OperatorSet& set);
}  // namespace general

}  // namespace gs::cpu
