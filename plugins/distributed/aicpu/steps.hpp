// The aicpu.* steps. manifest.json declares their options and results.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::distributed {

void DecodeStep(const StepCall& call);
void EncodeStep(const StepCall& call);

}  // namespace gs::distributed
