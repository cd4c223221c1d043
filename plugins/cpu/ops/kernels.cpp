// Joins the families of general kernels.
#include "ops/kernels.hpp"

namespace gs::cpu {

void AddGeneralKernels(OperatorSet& set) {
  ops::AddElementwiseKernels(set);
  ops::AddGatherKernels(set);
  ops::AddGeneratorKernels(set);
  ops::AddMovementKernels(set);
  ops::AddReductionKernels(set);
}

}  // namespace gs::cpu
