// The step hotspot.report.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::hotspot {

void ReportStep(const StepCall& call);

}  // namespace gs::hotspot
