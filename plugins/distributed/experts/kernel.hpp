// The MoE kernel whose experts are on several ranks.
#pragma once

#include "gearshift/operator.h"

namespace gs::distributed {

// For one model's source. Their context is an ExpertGroup.
const gs_operators& ExpertParallelKernels();

}  // namespace gs::distributed
