// Registers the tuned kernels.
#include "tuned/kernels.hpp"

namespace gs::cpu {

void AddTunedKernels(OperatorSet& /*set*/) {}

}  // namespace gs::cpu
