// Joins the families of kernels.
#include "all_kernels.hpp"

#include "attention/kernels.hpp"
#include "kernels/kernels.hpp"
#include "moe/kernel.hpp"
#include "products/kernels.hpp"

namespace gs::cpu {

void AddAllKernels(OperatorSet& set) {
  AddAttentionKernels(set);
  AddProductKernels(set);
  AddMoeKernel(set);

  AddCandidatesKernel(set);
  AddConvKernels(set);
  AddConversionKernels(set);
  AddFourierKernels(set);
  AddFusedActivationKernels(set);
  AddImageNormKernels(set);
  AddIntegerConvKernels(set);
  AddNormKernels(set);
  AddPoolKernels(set);
  AddRecurrentCellKernels(set);
  AddResizeKernels(set);
  AddSamplingKernels(set);
  AddSoftmaxKernels(set);
  AddUnpoolKernels(set);

  general::AddAlgebraKernels(set);
  general::AddByteArithmeticKernels(set);
  general::AddElementwiseKernels(set);
  general::AddFilterKernels(set);
  general::AddGatherKernels(set);
  general::AddGeneratorKernels(set);
  general::AddLineKernels(set);
  general::AddLossKernel(set);
  general::AddMovementKernels(set);
  general::AddPaddingKernels(set);
  general::AddRandomKernels(set);
  general::AddReductionKernels(set);
  general::AddScatterKernels(set);
  general::AddSelectionKernels(set);
  general::AddSequenceKernels(set);
  general::AddSmallCastKernels(set);
}

}  // namespace gs::cpu
