// The steps that fill, read and tidy a store.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::hotspot {

void ImportStep(const StepCall& call);
void ShowStep(const StepCall& call);
void ModelInfoStep(const StepCall& call);
void ListStep(const StepCall& call);
void RemoveStep(const StepCall& call);

}  // namespace gs::hotspot
