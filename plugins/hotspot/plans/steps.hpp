// The steps hotspot.plan and hotspot.score.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::hotspot {

void PlanStep(const StepCall& call);
void ScoreStep(const StepCall& call);

}  // namespace gs::hotspot
