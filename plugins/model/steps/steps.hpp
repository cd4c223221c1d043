// The model.* steps. manifest.json declares their options and results.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::model {

void Infer(const StepCall& call);
void Verify(const StepCall& call);
void Bench(const StepCall& call);
void Inspect(const StepCall& call);
void Tune(const StepCall& call);

}  // namespace gs::model
