// What the plugin offers, apart from its architectures.
#pragma once

#include "gearshift/cpp/step.hpp"
#include "gearshift/draft/checkpoint.h"
#include "gearshift/draft/model_source.h"

namespace gs::checkpoint {

extern const gs_checkpoint_reader kCheckpointReader;
extern const gs_model_reader kModelSource;

void PullStep(const StepCall& call);
void InspectStep(const StepCall& call);

}  // namespace gs::checkpoint
