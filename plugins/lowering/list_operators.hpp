// model.operators: what a model may contain, and which backends have kernels for it.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::lowering {

void ListOperators(const StepCall& call);

}  // namespace gs::lowering
