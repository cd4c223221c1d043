// The step hotspot.verify: whether a change of placement worked, by a dump from after it.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::hotspot {

void VerifyStep(const StepCall& call);

}  // namespace gs::hotspot
