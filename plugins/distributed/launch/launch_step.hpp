// distributed.launch: runs another step in several processes, under Open MPI's mpirun.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::distributed {

void LaunchStep(const StepCall& call);

}  // namespace gs::distributed
