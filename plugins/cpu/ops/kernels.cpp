// Joins the families of general kernels.
#include "ops/kernels.hpp"

namespace gs::cpu {

void AddGeneralKernels(OperatorSet& set) {
  ops::AddAlgebraKernels(set);
  ops::AddElementwiseKernels(set);
  ops::AddGatherKernels(set);
  ops::AddGeneratorKernels(set);
  ops::AddLineKernels(set);
  ops::AddMovementKernels(set);
  ops::AddPaddingKernels(set);
  ops::AddReductionKernels(set);
  ops::AddScatterKernels(set);
  ops::AddSelectionKernels(set);
}

}  // namespace gs::cpu
